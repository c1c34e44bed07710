package mint

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestAnOddOptionalFieldVoidsNoToken(t *testing.T) {
	for field, life := range map[string]int{
		`"expires_in": 3599.0`: 3599, `"expires_in": "3599.0"`: 3599, `"expires_in": 3.6e3`: 3600, `"expires_in": "60"`: 60,
		`"expires_in": ""`: 0, `"expires_in": "never"`: 0, `"expires_in": null`: 0, `"expires_in": {}`: 0,
		`"token_type": 1`: 0, `"refresh_token": false`: 0, `"error": false`: 0, `"scope": ["a"]`: 0,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"access_token": "minted", `+field+`}`) // and as text/plain
		}))
		before := time.Now()
		token, err := Client{HTTP: server.Client(), TokenURL: server.URL}.Refresh(t.Context(), "old")
		server.Close()
		if err != nil {
			t.Errorf("%s: %v", field, err)
			continue
		}
		issued := token.Expiry.Add(-time.Duration(life) * time.Second)
		timely := life == 0 && token.Expiry.IsZero() || !issued.Before(before) && !issued.After(time.Now())
		if token.AccessToken != "minted" || token.RefreshToken != "old" || !timely {
			t.Errorf("%s gives %+v", field, token)
		}
	}
}
