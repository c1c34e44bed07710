package signin

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestARealmsExpiryMayHaveAnyForm(t *testing.T) {
	for form, want := range map[string]time.Duration{`300.0`: 5 * time.Minute, `"300"`: 5 * time.Minute, `[]`: leastLife} {
		value, life, err := fetchToken(func(*http.Request) (*http.Response, error) {
			body := strings.NewReader(`{"token": "minted", "expires_in": ` + form + `}`)
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
		}, nil)
		if value != "minted" || life != want {
			t.Errorf("%s gives %q for %v: %v", form, value, life, err)
		}
	}
}
