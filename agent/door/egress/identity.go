package egress

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
)

// An Identity is how the two ends of a TLS connection know each other, where that is not as usual.
type Identity struct {
	CA         string // a file with the only authorities to trust, or ""
	ServerName string // what the server's certificate must name, or "" for the host
	Client     string // the name of the credential in ClientPEM, or ""
	ClientPEM  string // a certificate and its key
}

// identities holds a dialer for each identity, so that a connection made under one never serves another.
type identities struct {
	mu      sync.Mutex
	dialers map[Identity]identified // with no ClientPEM in the key: a renewed certificate replaces the old
}

type identified struct {
	*Dialer
	client [sha256.Size]byte
}

// As returns a dialer like d whose connections have an identity.
func (d *Dialer) As(id Identity) (*Dialer, error) {
	if id == (Identity{}) {
		return d, nil
	}
	key := id
	key.ClientPEM = ""
	client := sha256.Sum256([]byte(id.ClientPEM))
	d.identities.mu.Lock()
	defer d.identities.mu.Unlock()
	old := d.identities.dialers[key]
	if old.client == client {
		return old.Dialer, nil
	}
	other := New(d.life, d.network, d.roots)
	other.trust()
	if err := id.apply(other.direct.TLSClientConfig); err != nil {
		return nil, err
	}
	other.narrow = narrowed(other.direct)
	if old.Dialer != nil {
		go old.CloseIdle()
	}
	if d.identities.dialers == nil {
		d.identities.dialers = map[Identity]identified{}
	}
	d.identities.dialers[key] = identified{other, client}
	return other, nil
}

func (id Identity) apply(c *tls.Config) error {
	c.ServerName = id.ServerName
	if id.CA != "" {
		text, err := os.ReadFile(id.CA)
		c.RootCAs = x509.NewCertPool()
		if err == nil && !c.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(text), "\ufeff"))) {
			err = errors.New(id.CA + " holds no certificate")
		}
		if err != nil {
			return fmt.Errorf("%w; point the route's ca at a PEM file", err)
		}
	}
	if id.Client == "" {
		return nil
	}
	cert, err := tls.X509KeyPair([]byte(id.ClientPEM), []byte(id.ClientPEM))
	if err != nil {
		return fmt.Errorf("%s is not a certificate with its key (%w); put both in its source, as PEM with no passphrase",
			id.Client, err)
	}
	// The server's list of issuers is only a hint, and is often incomplete.
	c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil }
	return nil
}

func (all *identities) closeIdle() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, d := range all.dialers {
		d.CloseIdle()
	}
}
