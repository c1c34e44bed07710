package egress

import (
	"context"
	"net/http"
	"net/url"

	"clawagent/agent/config"
	"clawagent/agent/door/http/ca"
	"clawagent/agent/policy/authority"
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
func EndpointOf(u *url.URL) (config.Endpoint, error) {
	if u.Scheme == "http" {
		return config.ParseEndpoint(u.Host, 80)
	}
	return config.ParseEndpoint(u.Host, config.HTTPSPort)
}
