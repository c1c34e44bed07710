package credentials_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"clawagent/test/internal/rig"

	"github.com/golang-jwt/jwt/v5"
)

// An issuer is a token endpoint that replaces the refresh token at each use, with an API that takes its latest token.
type issuer struct {
	*rig.Upstream
	key *rsa.PrivateKey

	mu      sync.Mutex
	minted  int
	revoked bool
	slow    func() // if set, it runs before a token is sent
}

func accessToken(n int) string  { return fmt.Sprintf("made-up-access-%04d", n) }
func refreshToken(n int) string { return fmt.Sprintf("made-up-refresh-%04d", n) }

func newIssuer(w *rig.World) *issuer {
	i := new(issuer)
	i.Upstream = w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		defer i.mu.Unlock()
		rw.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/token" && i.accepts(r):
			i.minted++
			i.revoked = false
			if i.slow != nil {
				i.slow()
			}
			fmt.Fprintf(rw, `{"access_token": %q, "refresh_token": %q, "token_type": "Bearer", "expires_in": 3600}`,
				accessToken(i.minted), refreshToken(i.minted))
		case r.URL.Path == "/token":
			http.Error(rw, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		case i.revoked || r.Header.Get("Authorization") != "Bearer "+accessToken(i.minted):
			rw.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/oauth"):
			_, _ = io.WriteString(rw, `{"data": {"accessToken": "made-up-fresh-token"}}`)
		default:
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(rw, "token %d %s %s\n", i.minted, accessToken(i.minted), body)
		}
	})
	return i
}

func (i *issuer) accepts(r *http.Request) bool {
	switch r.FormValue("grant_type") {
	case "client_credentials":
		_, password, _ := r.BasicAuth()
		return password == "made-up-client-secret"
	case "refresh_token":
		return r.FormValue("refresh_token") == refreshToken(i.minted)
	}
	_, err := jwt.Parse(r.FormValue("assertion"), func(*jwt.Token) (any, error) { return i.key.Public(), nil },
		jwt.WithIssuer("robot@example.com"), jwt.WithAudience("https://oauth2.googleapis.com/token"))
	return err == nil
}

// revoke makes the API refuse the current access token.
func (i *issuer) revoke(slow func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.revoked = true
	i.slow = slow
}

func (i *issuer) config(grant, source string) string {
	return fmt.Sprintf(`credentials:
  crm:
    type: oauth2
    source: %s
    hosts: [api.example]
    oauth2: {grant: %s, token_url: 'https://id.example/token', client_id: app}
profiles: {default: {env: {CRM: crm}}}
`, source, grant) + i.Config("api.example", "id.example")
}

const call = `curl -sS --oauth2-bearer $CRM https://api.example/`

func TestOneTokenServesAllCallers(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	i := newIssuer(w)
	w.Write("~/secrets/crm", "made-up-client-secret\n")
	w.Config(i.config("client_credentials", "file:~/secrets/crm"))
	s := w.Open()
	const many = `for i in $(seq 12); do ` + call + ` -d body & done | cut -c1-7 | uniq -c`
	s.Sh(many).Prints("     12 token 1\n")
	i.revoke(nil)
	s.Sh(many).Prints("     12 token 2\n")
	s.Sh(call + ` -d body | tee reply`).Says(" body\n")
	s.Sh(call + `oauth/token -d x | tee minted`).Says("outlives")
	s.Sh(call + `oauth2/access --json {}`).Says("outlives")
	s.Lacks("made-up-client-secret", accessToken(1), accessToken(2), "made-up-fresh-token")
}

func TestARotatedRefreshTokenIsNeverLost(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	i := newIssuer(w)
	config := i.config("refresh_token", "store:crm")
	w.Config(config)
	w.Sh("echo " + refreshToken(0) + " | clawagent secret set crm").OK()
	s := w.Open()
	s.Sh(call).Says("token 1")

	// The caller gives up, and the config is reloaded, after the server has spent the token.
	spent, proceed := make(chan struct{}), make(chan struct{})
	i.revoke(func() {
		close(spent)
		<-proceed
	})
	s.Sh(call + ` >/dev/null 2>&1 & echo $! >caller`)
	<-spent
	s.Sh(`kill $(cat caller)`).OK()
	w.Config(config + "audit: {keep: 3}\n")
	reload := w.Start("clawagent", "reload")
	close(proceed)
	reload.Wait().OK()
	i.revoke(nil)
	s.Sh(call).Says("token 3")

	if err := syscall.Kill(w.Daemon().PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	w.Eventually("the next daemon has the token", func() bool { return strings.Contains(s.Sh(call).Stdout, "token 4") })
	s.Lacks("made-up-refresh", "made-up-access")

	w.Config(i.config("refresh_token", "'command:cat /dev/null'"))
	w.Run("clawagent", "check").Fails().Says("must be written back")
}

func TestGcloudPresetWithAServiceAccount(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	i := newIssuer(w)
	i.key, _ = rsa.GenerateKey(rand.Reader, 2048)
	der, _ := x509.MarshalPKCS8PrivateKey(i.key)
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	account, _ := json.Marshal(map[string]string{
		"type": "service_account", "project_id": "mine", "client_email": "robot@example.com",
		"token_uri": "https://oauth2.googleapis.com/token", "private_key": key,
	})
	path := w.Write("~/secrets/account.json", string(account))
	s := preset(w, i.Config("oauth2.googleapis.com", "storage.googleapis.com"), "gcloud="+path)
	s.Sh(`curl -sS --oauth2-bearer $CLOUDSDK_AUTH_ACCESS_TOKEN https://storage.googleapis.com/upload/storage/v1/b/B/o?uploadType=media -d $CLOUDSDK_CORE_PROJECT`).
		Says("token 1", " mine\n")
	s.Lacks(key[100:140], accessToken(1))
}
