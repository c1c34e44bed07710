package credentials_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"clawagent/test/internal/rig"
)

func TestAConnectionServesOneIdentity(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	authority := rig.NewAuthority(t, time.Hour)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		name := "nobody"
		if certificates := r.TLS.PeerCertificates; len(certificates) > 0 {
			name = certificates[0].Subject.CommonName
		}
		fmt.Fprintln(rw, name)
	}))
	server.EnableHTTP2 = true
	server.TLS = authority.TLS()
	server.TLS.ClientAuth = tls.RequestClientCert
	server.StartTLS()
	defer server.Close()
	w.Write("~/ca.pem", authority.CertPEM)
	identify := func(name string) (key string) {
		cert, key := authority.KeyPair(t, name)
		w.Write("~/secrets/cert", cert+key)
		return key[40:80]
	}
	key := identify("first")
	w.Config(fmt.Sprintf(`credentials: {cert: {source: "file:~/secrets/cert"}}
http_proxy:
  enabled: true
  connect_to: {a.example: '%[1]s', b.example: '%[1]s'}
  routes:
    - {host: a.example, profiles: [signed], ca: ~/ca.pem, client_cert: cert}
    - {host: a.example, ca: ~/ca.pem}
    - {host: b.example}
profiles:
  default: {routes: [a.example]}
  signed: {routes: [a.example, b.example]}
`, server.Listener.Addr()))
	s := w.Open("--profile", "signed")
	const get = `curl -sS https://a.example/`
	s.Sh(get).Prints("first\n")
	w.Inside(get).Prints("nobody\n")
	s.Sh(`curl -sS https://b.example/`).Says("certificate") // the CA is trusted for its route alone
	identify("second")
	s.Sh(get).Prints("second\n")
	s.Lacks(key)
}
