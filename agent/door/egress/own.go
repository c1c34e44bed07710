package egress

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/door/http/ca"
	"clawagent/agent/policy/authority"
	"clawagent/agent/policy/rule"
)

// Own makes the requests that are for no session, such as those for tokens, under the config that it returns.
// They are few, so each has a connection of its own.
type Own func() *config.Config

// RoundTrip implements http.RoundTripper.
func (current Own) RoundTrip(r *http.Request) (*http.Response, error) {
	network := authority.OwnNetwork(current())
	to, err := EndpointOf(r.URL)
	if err != nil {
		return nil, err
	}
	roots, err := ca.LoadRoots(network.UpstreamCA)
	if err != nil {
		return nil, err
	}
	d := New(context.Background(), network, roots)
	if _, redirected := network.Redirect(to); network.UpstreamProxy == nil && !redirected {
		d.direct.Proxy = http.ProxyFromEnvironment
	}
	r = r.Clone(r.Context())
	r.Close = true
	r.Host = r.URL.Host
	return d.Send(r, to)
}

// EndpointOf returns the server that an http or https URL names.
func EndpointOf(u *url.URL) (rule.Endpoint, error) {
	if u.Scheme == "http" {
		return rule.ParseEndpoint(u.Host, 80)
	}
	return rule.ParseEndpoint(u.Host, rule.HTTPSPort)
}

// DialNamed connects to a host and port, or a socket, that the config itself names.
// No session chose it, so it may be private, and it is reached with no proxy.
func DialNamed(ctx context.Context, address string) (net.Conn, error) {
	network := "tcp"
	if strings.HasPrefix(address, "/") {
		network = "unix"
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	return dialer.DialContext(ctx, network, address)
}
