package db

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/door/egress"
	"clawagent/agent/policy/authority"
)

// A Server is a real database.
type Server struct{ config.Database }

func serverIn(view *authority.View, name string) Server { return Server{view.Database(name)} }

// Dial connects to the server. All that follows must take no longer than a login, until Relay.
func (s Server) Dial(ctx context.Context) (net.Conn, error) {
	conn, err := egress.DialNamed(ctx, s.Address)
	if err != nil {
		return nil, err
	}
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(loginTimeout)
	}
	_ = conn.SetDeadline(deadline)
	return conn, nil
}

// TLSConfig returns nil if the connection is not encrypted.
func (s Server) TLSConfig() (*tls.Config, error) {
	if !s.VerifiesTLS() {
		return nil, nil
	}
	host, _, _ := net.SplitHostPort(s.Address)
	settings := &tls.Config{ServerName: host}
	if s.CA == "" {
		return settings, nil
	}
	text, err := os.ReadFile(string(s.CA))
	settings.RootCAs = x509.NewCertPool()
	if err == nil && !settings.RootCAs.AppendCertsFromPEM(text) {
		err = fmt.Errorf("%s holds no certificate", s.CA)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; point its ca at a PEM file", err)
	}
	return settings, nil
}

// ErrNoTLS means that the server does not offer what the config asks for.
var ErrNoTLS = errors.New("the server has no TLS, so the password was not sent; turn it on there, or write `tls: off`")

// Secure starts TLS on a connection, if the config asks for it. It closes the connection if that fails.
func (s Server) Secure(ctx context.Context, conn net.Conn) (net.Conn, error) {
	settings, err := s.TLSConfig()
	if err == nil && settings != nil {
		secured := tls.Client(conn, settings)
		conn = secured
		err = secured.HandshakeContext(ctx)
	}
	if err == nil {
		return conn, nil
	}
	_ = conn.Close()
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("%w; the password was not sent. If the server has a private CA, name it in ca", err)
	}
	return nil, fmt.Errorf("TLS failed (%w); if the server has none, write `tls: off`", err)
}
