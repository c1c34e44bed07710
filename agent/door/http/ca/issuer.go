package ca

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"time"
)

const (
	leafLife  = 7 * day
	maxLeaves = 1024
)

// An Issuer signs certificates with one state of the authority.
type Issuer struct {
	// Anchors is what a client must trust, in PEM.
	Anchors []byte

	cert    *x509.Certificate
	key     crypto.Signer
	chain   [][]byte // sent after each leaf
	leafKey *ecdsa.PrivateKey

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

func newIssuer(cert *x509.Certificate, key crypto.Signer, chain, anchors [][]byte) (_ *Issuer, err error) {
	i := &Issuer{cert: cert, key: key, chain: chain, leaves: map[string]*tls.Certificate{}}
	for _, der := range anchors {
		i.Anchors = append(i.Anchors, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	i.leafKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return i, err
}

// Expired reports whether the certificate that the Issuer was loaded with has run out.
func (i *Issuer) Expired() bool { return time.Now().After(i.cert.NotAfter) }

// Leaf returns a server's certificate for a name or an IP address.
func (i *Issuer) Leaf(host string) (*tls.Certificate, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	now := time.Now()
	if leaf := i.leaves[host]; leaf != nil && now.After(leaf.Leaf.NotBefore) && leaf.Leaf.NotAfter.Sub(now) > day {
		return leaf, nil
	}
	public, err := i.leafKey.PublicKey.Bytes()
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(public)
	template := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"clawagent proxy"}}, SubjectKeyId: id[:20],
		NotBefore: now.Add(-skew), NotAfter: now.Add(leafLife), BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if len(host) <= 64 { // RFC 5280's bound
		template.Subject.CommonName = host
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, i.cert, i.leafKey.Public(), i.key)
	if err != nil {
		return nil, err
	}
	leaf := &tls.Certificate{Certificate: append([][]byte{der}, i.chain...), PrivateKey: i.leafKey}
	if leaf.Leaf, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	if len(i.leaves) >= maxLeaves {
		clear(i.leaves)
	}
	i.leaves[host] = leaf
	return leaf, nil
}
