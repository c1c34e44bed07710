package http

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"sync/atomic"

	"clawagent/agent/door/http/ca"
	"clawagent/agent/session"
)

// BundleFile is the name of the bundle of roots in a sandbox's private folder.
const BundleFile = "ca-bundle.pem"

const (
	proxyUser         = "claw"
	placeholderPrefix = "claw-placeholder-"
)

// A Port is the proxy as one sandbox, or one call of a tool, has it.
type Port struct {
	// Placeholders are what stands for each credential, on this port alone.
	Placeholders map[string]string
	// Bundle is the content of BundleFile. It is shared: do not close it.
	Bundle *os.File

	attachment *Attachment
	session    *session.Session
	tool       string     // empty on the session's own port
	password   string     // empty in a private network, where nobody else can connect
	issuer     *ca.Issuer // the one in Bundle, if any
	listener   *net.TCPListener
	ctx        context.Context
	cancel     context.CancelFunc
	spare      atomic.Int32 // connections that are open only to be refused
}

func (a *Attachment) open(
	listener *net.TCPListener, tool string, private bool, credentials []string, derive func(purpose string) string,
) (_ *Port, err error) {
	p := a.door
	s := a.session
	view := a.session.View()
	port := &Port{
		Placeholders: map[string]string{},
		attachment:   a,
		session:      s,
		tool:         tool,
		listener:     listener,
	}
	if !private {
		port.password = derive("proxy")
	}
	for _, name := range credentials {
		port.Placeholders[name] = view.Placeholder(name, placeholderPrefix+derive("placeholder "+name))
	}
	// A port that opens nothing can do without the CA.
	if port.issuer, err = p.issuers.Issuer(view.CA); err != nil && len(credentials)+len(view.Scope.Routes) > 0 {
		return nil, err
	}
	if port.Bundle, err = p.bundle(view.Network, port.issuer); err != nil {
		return nil, err
	}
	port.ctx, port.cancel = context.WithCancel(s.Context())
	go func() { _ = p.server.Serve(acceptor{listener, port}) }()
	return port, nil
}

// Close closes the listener and its connections. The placeholders are worth nothing from then on.
func (port *Port) Close() {
	port.cancel()
	_ = port.listener.Close()
}

// Env returns the variables that lead programs to the port, given the private folder as they see it.
func (port *Port) Env(dir string) map[string]string {
	url := "http://" + port.listener.Addr().String()
	if port.password != "" {
		url = "http://" + proxyUser + ":" + port.password + "@" + port.listener.Addr().String()
	}
	const direct = "localhost,127.0.0.1,::1,0.0.0.0"
	env := map[string]string{
		"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": direct, "http_proxy": url, "https_proxy": url, "no_proxy": direct,
		"NODE_USE_ENV_PROXY": "1", "GIT_HTTP_PROXY_AUTHMETHOD": "basic",
	}
	for _, name := range []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS", "DENO_CERT",
		"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "HTTPLIB2_CA_CERTS",
		"CODEX_CA_CERTIFICATE", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "npm_config_cafile",
	} {
		env[name] = dir + "/" + BundleFile
	}
	return env
}

// leaf returns a certificate that the port's clients accept.
func (port *Port) leaf(host string) (*tls.Certificate, error) {
	// This renews the CA when that is due. But the clients know only the one in their bundle.
	issuer, err := port.attachment.door.issuers.Issuer(port.session.View().CA)
	if port.issuer != nil && !port.issuer.Expired() {
		issuer = port.issuer
	} else if err != nil {
		return nil, err
	}
	return issuer.Leaf(host)
}
