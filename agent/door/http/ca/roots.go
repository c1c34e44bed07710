package ca

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"sync"

	"clawagent/sandbox/trust"
)

// Roots are the authorities that real servers are verified against.
type Roots struct {
	// Extra are those beside the system's, in PEM.
	Extra []byte
	// Pool is parsed on first use, since many sessions never need it.
	Pool func() *x509.CertPool
}

// LoadRoots returns the system's roots, and those in a file if one is named.
func LoadRoots(path string) (*Roots, error) {
	r := new(Roots)
	if path != "" {
		text, err := os.ReadFile(path)
		r.Extra = certificates(text)
		if err == nil && len(r.Extra) == 0 {
			err = errors.New(path + " holds no certificate")
		}
		if err != nil {
			return nil, fmt.Errorf("%w; point http_proxy.upstream_ca at a PEM file", err)
		}
	}
	r.Pool = sync.OnceValue(func() *x509.CertPool {
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		pool.AppendCertsFromPEM(r.Extra)
		return pool
	})
	return r, nil
}

// PEM returns the roots for a sandbox's bundle.
func (r *Roots) PEM() []byte {
	for _, path := range append([]string{os.Getenv("SSL_CERT_FILE")}, trust.SystemBundles...) {
		if text, err := os.ReadFile(path); err == nil {
			return append(certificates(text), r.Extra...)
		}
	}
	return bytes.Clone(r.Extra)
}

// certificates leaves out all else that a PEM file has, such as a key.
func certificates(text []byte) []byte {
	var kept bytes.Buffer
	for _, block := range trust.Certificates(text) {
		_ = pem.Encode(&kept, block)
	}
	return kept.Bytes()
}
