package ca

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"sync"
)

// systemFiles are where Linux distributions keep their roots.
var systemFiles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// Roots are the authorities that real servers are verified against.
type Roots struct {
	extra []byte
	// Pool is parsed on first use, since many sessions never need it.
	Pool func() *x509.CertPool
}

// LoadRoots returns the system's roots, and those in a file if one is named.
func LoadRoots(path string) (*Roots, error) {
	r := new(Roots)
	if path != "" {
		text, err := os.ReadFile(path)
		r.extra = certificates(text)
		if err == nil && len(r.extra) == 0 {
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
		pool.AppendCertsFromPEM(r.extra)
		return pool
	})
	return r, nil
}

// PEM returns the roots for a sandbox's bundle.
func (r *Roots) PEM() []byte {
	for _, path := range append([]string{os.Getenv("SSL_CERT_FILE")}, systemFiles...) {
		if text, err := os.ReadFile(path); err == nil {
			return append(certificates(text), r.extra...)
		}
	}
	return bytes.Clone(r.extra)
}

// certificates leaves out all else that a PEM file has, such as a key.
func certificates(text []byte) []byte {
	var kept bytes.Buffer
	for block, rest := pem.Decode(bytes.TrimPrefix(text, []byte("\uFEFF"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			_ = pem.Encode(&kept, block)
		}
	}
	return kept.Bytes()
}
