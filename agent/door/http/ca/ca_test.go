package ca

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"strings"
	"testing"

	"clawagent/agent/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// claw-wrap leaves an RSA key, and does not renew a certificate that has expired.
func TestAnExpiredRSAAuthorityIsRenewed(t *testing.T) {
	c := config.CA{Path: config.Path(t.TempDir()), CertFile: "ca.crt", KeyFile: "ca.key", ValidityDays: 365}
	certPath, keyPath := c.Files()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	old, err := selfSign(&x509.Certificate{Subject: pkix.Name{Organization: []string{"claw-wrap"}}}, key, 0)
	must(t, err)
	must(t, save(certPath, "CERTIFICATE", old.Raw))
	must(t, save(keyPath, "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)))

	issuer, err := new(Store).Issuer(c)
	must(t, err)
	saved, err := os.ReadFile(certPath)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(saved)
	for _, host := range []string{"api.test", "2001:db8::1", strings.Repeat("long.", 20) + "test"} {
		leaf, err := issuer.Leaf(host)
		must(t, err)
		_, err = leaf.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
		must(t, err)
		must(t, leaf.Leaf.CheckSignatureFrom(old))
	}

	must(t, os.Chmod(keyPath, 0o644))
	if _, err := new(Store).Issuer(c); err == nil || !strings.Contains(err.Error(), "mode 600") {
		t.Errorf("a key that others can read gave %v", err)
	}
}

func TestOnlyCertificatesReachTheBundle(t *testing.T) {
	const cert = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
	text := "\uFEFF" + strings.ReplaceAll(cert+strings.ReplaceAll(cert, "CERTIFICATE", "PRIVATE KEY"), "\n", "\r\n")
	if got := string(certificates([]byte(text))); got != cert {
		t.Errorf("got %q", got)
	}
}

func TestStoredAuthorityOpens(t *testing.T) {
	c := config.CA{Path: config.Path(t.TempDir()), CertFile: "ca.crt", KeyFile: "ca.key", ValidityDays: 365}
	must(t, os.CopyFS(string(c.Path), os.DirFS("testdata/v1")))
	certPath, keyPath := c.Files()
	must(t, os.Chmod(keyPath, 0o600))
	text, err := os.ReadFile(certPath)
	must(t, err)
	block, _ := pem.Decode(text)
	stored, err := x509.ParseCertificate(block.Bytes)
	must(t, err)
	issuer, err := new(Store).Issuer(c)
	must(t, err)
	leaf, err := issuer.Leaf("api.test")
	must(t, err)
	must(t, leaf.Leaf.CheckSignatureFrom(stored))
}
