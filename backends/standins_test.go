package backends

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestOnePassword(t *testing.T) {
	op, dir := script(t, `[ -z "$OP_CONNECT_HOST" ] || exit 1 # it would take precedence over the token
case $(printf '%s,' "$@") in
"read,op://Work/My item/credential,") echo "$OP_SERVICE_ACCOUNT_TOKEN" ;;
"item,get,My item,--vault,Work,--format,json,") echo '{"fields": [{"label": "user", "value": "me"}, {"label": "token", "value": "field"}]}' ;;
*) echo "[ERROR] $OP_SERVICE_ACCOUNT_TOKEN" >&2; exit 1 ;;
esac`)
	t.Setenv("OP_CONNECT_HOST", "http://127.0.0.1:1")
	t.Setenv("OP_SERVICE_ACCOUNT_TOKEN", "")
	t.Setenv("CREDENTIALS_DIRECTORY", dir)
	v := cacheOf(t, Options{OpBinary: op, OpTokenFile: dir + "/token"},
		"op://Work/My item/credential", `op://Work/My item/x | .fields[] | select(.label == "token") | .value`, "op://Work/None/x")
	fails(t, v, "a", "OP_SERVICE_ACCOUNT_TOKEN")
	t.Setenv("OP_SERVICE_ACCOUNT_TOKEN", "s3cret")
	gives(t, v, "a", "s3cret")
	gives(t, v, "b", "field")
	fails(t, v, "c", "check the reference")
	write(t, dir+"/token", "from-file\n")
	gives(t, v, "a", "from-file")
	_ = os.Chmod(dir+"/token", 0o644)
	fails(t, v, "a", "chmod 600")
	write(t, dir+"/op-service-account-token", "from-unit")
	gives(t, v, "a", "from-unit")
}

func TestBitwarden(t *testing.T) {
	// Like the real one, it answers from a copy that only sync updates.
	bw, dir := script(t, `echo "$*" >>calls; mkdir busy || exit 1; trap 'rmdir busy' EXIT
data=$BITWARDENCLI_APPDATA_DIR status=unauthenticated
[ -e "$data/login" ] && status=locked && [ "$BW_SESSION" = s3cret-session ] && status=unlocked
case "$BW_NOINTERACTION $status $*" in
"true "*" status") echo "{\"serverUrl\": null, \"status\": \"$status\"}" ;;
"true unauthenticated login --apikey") [ "$BW_CLIENTID $BW_CLIENTSECRET" = "user.1 s3cret-key" ] && cp server "$data/login" ;;
"true locked unlock --raw --passwordenv BW_UNLOCK_PASSWORD") [ "$BW_UNLOCK_PASSWORD" = s3cret-master ] && printf s3cret-session ;;
"true unlocked sync") cp server "$data/login" ;;
"true unlocked get item 42") [ -z "$BW_PASSWORD$BW_UNLOCK_PASSWORD$BW_CLIENTSECRET" ] && printf '{"login": {"password": "%s"}}' "$(cat "$data/login")" ;;
"true "*locked" logout") rm "$data/login" ;;
*) echo Not found. >&2; exit 1 ;;
esac`)
	write(t, dir+"/server", "one")
	t.Setenv("BW_CLIENTID", "user.1")
	t.Setenv("BW_CLIENTSECRET", "s3cret-key")
	t.Setenv("BW_PASSWORD", "s3cret-wrong")
	t.Setenv("CREDENTIALS_DIRECTORY", dir)
	v := cacheOf(t, Options{BwBinary: bw}, "bw:42 | .login.password", "bw:42 | .login.password", "bw:43")
	fails(t, v, "a", "master password")
	write(t, dir+"/bw-master-password", "s3cret-master\n")
	var all sync.WaitGroup
	all.Go(func() { gives(t, v, "a", "one") })
	all.Go(func() { gives(t, v, "b", "one") })
	all.Wait()
	write(t, dir+"/server", "two")
	gives(t, v, "a", "two")
	fails(t, v, "c", "exactly one item")
	v.Lock(errors.New("locked"))
	left, _ := os.ReadDir(v.Scratch)
	if calls := read(dir + "/calls"); len(left) > 0 || strings.Count(calls, "login") != 1 || !strings.HasSuffix(calls, "logout\n") || strings.Contains(calls, "s3cret") {
		t.Errorf("it left %v after these calls:\n%s", left, calls)
	}
}

// validJWT applies the rules of GitHub's "Generating a JSON Web Token (JWT) for a GitHub App".
func validJWT(authorization string, key *rsa.PublicKey) bool {
	jwt, bearer := strings.CutPrefix(authorization, "Bearer ")
	parts := strings.Split(jwt, ".")
	if !bearer || len(parts) != 3 {
		return false
	}
	part := func(i int) []byte { text, _ := base64.RawURLEncoding.DecodeString(parts[i]); return text }
	var claims struct {
		Alg, Iss string
		Iat, Exp int64
	}
	digest, now := sha256.Sum256([]byte(parts[0]+"."+parts[1])), time.Now().Unix()
	return errors.Join(json.Unmarshal(part(0), &claims), json.Unmarshal(part(1), &claims), rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], part(2))) == nil &&
		claims.Alg == "RS256" && claims.Iss == "12" && claims.Iat <= now-60 && claims.Exp > now && claims.Exp <= now+600
}

func TestGitHubApp(t *testing.T) {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	var minted atomic.Int32
	github := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case !validJWT(r.Header.Get("Authorization"), &key.PublicKey):
			http.Error(w, "s3cret", http.StatusUnauthorized)
		case strings.Contains(r.URL.Path, "/35/"):
			http.Redirect(w, r, "/api/v3/app/installations/34/access_tokens", http.StatusTemporaryRedirect)
		case r.Method+" "+r.URL.Path != "POST /api/v3/app/installations/34/access_tokens":
			http.NotFound(w, r)
		case string(body) != `{"permissions":{"contents":"read"},"repositories":["site"]}`:
			w.WriteHeader(http.StatusUnprocessableEntity)
		default:
			w.WriteHeader(http.StatusCreated)
			fmt.Fprintf(w, `{"token": "ghs_%d", "expires_at": %q}`, minted.Add(1), time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
		}
	}))
	defer github.Close()
	app := func(appID, installation int64, kind string, der []byte) *Cache {
		private, _ := Parse("file:"+write(t, t.TempDir()+"/key", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))), Options{})
		source, err := GitHubApp{appID, installation, private, github.URL + "/api/v3/", map[string]string{"contents": "read"}, []string{"site"}}.Source(Options{})
		if err != nil {
			t.Fatal(err)
		}
		v := new(Cache)
		v.Configure(map[string]Source{"a": source})
		return v
	}
	pkcs1 := x509.MarshalPKCS1PrivateKey(key)
	pkcs8, _ := x509.MarshalPKCS8PrivateKey(key)
	v := app(12, 34, "RSA PRIVATE KEY", pkcs1)
	gives(t, v, "a", "ghs_1")
	gives(t, v, "a", "ghs_1")
	gives(t, app(12, 34, "PRIVATE KEY", pkcs8), "a", "ghs_2")
	fails(t, app(13, 34, "PRIVATE KEY", pkcs8), "a", "app_id")
	fails(t, app(12, 35, "PRIVATE KEY", pkcs8), "a", "status 307")
	fails(t, app(12, 36, "PRIVATE KEY", pkcs8), "a", "installation_id")
	fails(t, app(12, 34, "PRIVATE KEY", []byte("s3cret")), "a", "not an RSA key")
	if _, err := (GitHubApp{APIURL: "http://github.test"}).Source(Options{}); err == nil {
		t.Error("the JWT would travel in the clear")
	}
}
