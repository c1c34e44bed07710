// Package ca keeps the certificate authority that sandboxes, and nothing else, are told to trust.
package ca

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"clawagent/agent/config"
	"clawagent/internal/atomicfile"
)

const (
	day = 24 * time.Hour
	// skew allows for a clock that is set back a little.
	skew = time.Hour
)

// A Store loads, makes and renews the authority. The zero value is ready.
type Store struct {
	mu       sync.Mutex
	settings config.CA
	stamp    [2]stamp
	issuer   *Issuer
}

type stamp struct{ size, changed int64 }

func stamps(c config.CA) (both [2]stamp) {
	cert, key := c.Files()
	for i, path := range []string{cert, key} {
		if info, err := os.Stat(path); err == nil {
			both[i] = stamp{info.Size(), info.ModTime().UnixNano()}
		}
	}
	return both
}

// Issuer returns the authority as it is on disk, after making or renewing it if that is due.
func (s *Store) Issuer(c config.CA) (*Issuer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := stamps(c)
	if s.issuer != nil && s.settings == c && s.stamp == seen && !due(c, s.issuer.cert) {
		return s.issuer, nil
	}
	issuer, err := load(c)
	if err != nil {
		cure := "correct that or http_proxy.ca.path, or move the folder aside to have a new one made"
		if c.External {
			cure = "put a valid certificate and key there, or turn off http_proxy.ca.external"
		}
		return nil, fmt.Errorf("the proxy's CA in %s cannot be used: %w; %s", c.Path, err, cure)
	}
	s.settings = c
	s.stamp = seen
	s.issuer = issuer
	return issuer, nil
}

// due reports whether a certificate has expired or, if it is ours to renew, soon will.
func due(c config.CA, cert *x509.Certificate) bool {
	left := time.Until(cert.NotAfter)
	return left <= 0 || !c.External && left < min(30*day, time.Duration(c.ValidityDays)*day/3)
}

func load(c config.CA) (*Issuer, error) {
	certPath, keyPath := c.Files()
	if _, err := os.Lstat(certPath); errors.Is(err, fs.ErrNotExist) && !c.External {
		if err := create(c); err != nil {
			return nil, err
		}
	}
	if info, err := os.Stat(keyPath); err == nil && info.Mode().Perm()&0o077 != 0 && !c.External {
		return nil, fmt.Errorf("other users can reach %s, which needs mode 600", c.KeyFile)
	}
	pair, err := tls.LoadX509KeyPair(certPath, keyPath)
	if err != nil {
		return nil, err
	}
	cert := pair.Leaf
	key := pair.PrivateKey.(crypto.Signer)
	switch {
	case !cert.IsCA || cert.KeyUsage != 0 && cert.KeyUsage&x509.KeyUsageCertSign == 0:
		return nil, fmt.Errorf("%s is not a certificate that may sign others", c.CertFile)
	case c.External && due(c, cert):
		return nil, fmt.Errorf("%s expired on %s", c.CertFile, cert.NotAfter.Format(time.DateOnly))
	case c.External:
		return newIssuer(cert, key, pair.Certificate, pair.Certificate)
	case due(c, cert):
		// The key and name stay, so what is signed from now on still verifies against the old certificate.
		if cert, err = selfSign(cert, key, c.ValidityDays); err == nil {
			err = save(certPath, "CERTIFICATE", cert.Raw)
		}
		if err != nil {
			return nil, err
		}
	}
	// A running program never rereads its roots, so it also gets a twin that outlasts any session.
	twin, err := selfSign(cert, key, 3650)
	if err != nil {
		return nil, err
	}
	return newIssuer(cert, key, nil, [][]byte{cert.Raw, twin.Raw})
}

// create writes the certificate last, so that a crash leaves no half of a pair that counts.
func create(c config.CA) error {
	certPath, keyPath := c.Files()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	name := pkix.Name{Organization: []string{c.Organization}, CommonName: "clawagent proxy CA " + rand.Text()[:8]}
	cert, err := selfSign(&x509.Certificate{Subject: name}, key, c.ValidityDays)
	if err != nil {
		return err
	}
	// A key that is there is somebody's, and is kept.
	if err := os.Rename(keyPath, keyPath+".old"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := save(keyPath, "PRIVATE KEY", der); err != nil {
		return err
	}
	return save(certPath, "CERTIFICATE", cert.Raw)
}

func selfSign(like *x509.Certificate, key crypto.Signer, days int) (*x509.Certificate, error) {
	now := time.Now()
	template := &x509.Certificate{
		Subject: like.Subject, RawSubject: like.RawSubject, SubjectKeyId: like.SubjectKeyId,
		NotBefore: now.Add(-skew), NotAfter: now.Add(time.Duration(days) * day),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func save(path, kind string, der []byte) error {
	return atomicfile.Write(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
