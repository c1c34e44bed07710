// Package http is the door for HTTP, which users know as the proxy: it puts secrets into requests on
// their way out, takes them out of replies, and tunnels to the hosts in egress.
package http

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"clawagent/agent/door/http/ca"
	"clawagent/agent/policy"
	"clawagent/agent/policy/authority"
	"clawagent/agent/workspace/remotes"
	"clawagent/internal/sys"

	"github.com/rs/zerolog"
)

// Limits on one request or connection.
const (
	maxHeaderBytes = 128 << 10
	maxPathBytes   = 8 << 10
	headerTimeout  = 30 * time.Second
	idleTimeout    = 10 * time.Minute
)

// A Door serves every session's listeners.
type Door struct {
	// Remotes says what {remote} stands for in each session.
	Remotes *remotes.Ledger

	policy  *policy.Policy
	logger  zerolog.Logger
	server  *http.Server
	tls     *tls.Config
	issuers ca.Store
	verbose atomic.Bool // net/http's own complaints are logged

	mu     sync.Mutex
	trust  trust
	sealed *os.File // the last bundle; the collector closes an earlier one when no port has it
	sum    [sha256.Size]byte
}

// trust is who is trusted under one config.
type trust struct {
	revision authority.Revision
	roots    *ca.Roots
	issuer   *ca.Issuer // the one in sealed
	bundled  bool       // sealed holds these roots
}

type connKey struct{}

// New returns a Door. It reads and makes nothing until a session needs it.
func New(policy *policy.Policy, logger zerolog.Logger) *Door {
	p := &Door{policy: policy, logger: logger}
	p.tls = &tls.Config{
		NextProtos:     []string{"h2", "http/1.1", "http/1.0"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return hello.Conn.(*conn).leaf, nil },
	}
	rationHTTP2(p.tls)
	p.server = &http.Server{
		Handler:                      http.HandlerFunc(p.serve),
		ReadHeaderTimeout:            headerTimeout,
		IdleTimeout:                  idleTimeout,
		MaxHeaderBytes:               maxHeaderBytes,
		HTTP2:                        http2Limits,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(serverLog{p}, "", 0),
		ConnContext: func(_ context.Context, accepted net.Conn) context.Context {
			if opened, ok := accepted.(*tls.Conn); ok {
				accepted = opened.NetConn()
			}
			c := accepted.(*conn)
			return context.WithValue(c.open, connKey{}, c)
		},
	}
	return p
}

var logLevels = map[string]zerolog.Level{
	"none":   zerolog.Disabled,
	"":       zerolog.WarnLevel,
	"errors": zerolog.WarnLevel,
	"info":   zerolog.InfoLevel,
}

// log returns nil, which discards, for what http_proxy.log_level leaves out.
func (p *Door) log(view *authority.View, level zerolog.Level) *zerolog.Event {
	if level < logLevels[view.Network.LogLevel] {
		return nil
	}
	return p.logger.WithLevel(max(level, zerolog.InfoLevel))
}

type serverLog struct{ *Door }

func (l serverLog) Write(line []byte) (int, error) {
	if l.verbose.Load() {
		l.logger.Info().Str("detail", l.policy.Known().Text(string(bytes.TrimSpace(line)))).Msg("proxy")
	}
	return len(line), nil
}

// trusted brings p.trust up to a view's config. The caller holds p.mu.
func (p *Door) trusted(network authority.Network) (*trust, error) {
	if p.trust.revision != network.Revision {
		roots, err := ca.LoadRoots(network.UpstreamCA)
		if err != nil {
			return nil, err
		}
		p.trust = trust{revision: network.Revision, roots: roots}
		p.verbose.Store(network.LogLevel == "debug")
	}
	return &p.trust, nil
}

func (p *Door) roots(network authority.Network) (*ca.Roots, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t, err := p.trusted(network)
	if err != nil {
		return nil, err
	}
	return t.roots, nil
}

// bundle returns the roots and an issuer's anchors, if there is one, as one file.
func (p *Door) bundle(network authority.Network, issuer *ca.Issuer) (*os.File, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t, err := p.trusted(network)
	if err != nil {
		return nil, err
	}
	if t.bundled && t.issuer == issuer {
		return p.sealed, nil
	}
	text := t.roots.PEM()
	if issuer != nil {
		text = append(text, issuer.Anchors...)
	}
	// Most reloads change no root, and so need no new descriptor.
	if sum := sha256.Sum256(text); sum != p.sum {
		sealed, err := sys.Seal("ca-bundle", bytes.NewReader(text))
		if err != nil {
			return nil, err
		}
		p.sealed = sealed
		p.sum = sum
	}
	t.issuer = issuer
	t.bundled = true
	return p.sealed, nil
}

// OwnRoots returns, in PEM, what a session is to trust beside the system's roots. Attach reports what is wrong with them.
func (p *Door) OwnRoots(view *authority.View) string {
	var text []byte
	if issuer, err := p.issuers.Issuer(view.CA); err == nil {
		text = append(text, issuer.Anchors...)
	}
	if roots, err := p.roots(view.Network); err == nil {
		text = append(text, roots.Extra...)
	}
	return string(text)
}
