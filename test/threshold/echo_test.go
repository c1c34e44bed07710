package threshold_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"clawagent/test/internal/rig"

	"golang.org/x/net/websocket"
)

const bound = `
credentials:
  token: {source: "file:~/secrets/token", hosts: [api.test], headers: [Authorization, Sec-WebSocket-Protocol]}
profiles:
  default: {env: {KEY: token}}
`

func TestEncodedEchoesAreScrubbed(t *testing.T) {
	underBoth(t, func(t *testing.T, w world) {
		u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
			given := r.Header.Get("Authorization")
			if format := r.URL.Query().Get("each"); format != "" {
				for _, c := range []byte(given) {
					fmt.Fprintf(rw, format, c)
				}
				return
			}
			encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(".", 40) + given))
			fmt.Fprint(rw, regexp.MustCompile(".{76}").ReplaceAllString(encoded, "$0\r\n"))
		})
		w.Config(bound + u.Config("api.test"))
		s := w.open()
		const get = `curl -sSG -H "Authorization: $KEY" https://api.test `
		for _, flags := range []string{``, `--data-urlencode 'each=%%%02X'`, `--data-urlencode 'each=\u%04x'`} {
			if got := s.Sh(get + flags).OK().Stdout; !regexp.MustCompile(`^(Li4u)*(L.)?\[REDACTED\]\*+.?=*$`).MatchString(got) {
				t.Errorf("with %q the reply was %q", flags, got)
			}
		}
	})
}

func TestAnEchoedSubprotocolIsThePlaceholder(t *testing.T) {
	underBoth(t, func(t *testing.T, w world) {
		u := w.Upstream(websocket.Server{Handler: func(*websocket.Conn) {}}.ServeHTTP)
		w.Config(bound + u.Config("api.test"))
		w.inside(`curl -sS -m 30 --http1.1 -D head -o /dev/null https://api.test -H 'Connection: Upgrade' -H 'Upgrade: websocket' \
			-H 'Sec-WebSocket-Version: 13' -H 'Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==' -H "Sec-WebSocket-Protocol: bearer-$KEY"
			grep -ci "^sec-websocket-protocol: bearer-$KEY.$" head`).Prints("1\n")
		if got := u.Requests()[0].Header.Get("Sec-WebSocket-Protocol"); got != "bearer-"+rig.Secret {
			t.Errorf("the server was offered %q", got)
		}
	})
}
