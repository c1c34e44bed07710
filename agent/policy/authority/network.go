package authority

import (
	"fmt"
	"net/netip"
	"net/url"
	"reflect"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

// A Network says how a session's connections reach their servers.
type Network struct {
	// Revision changes with each reload, after which files such as UpstreamCA are to be read again.
	Revision      Revision
	UpstreamCA    string
	UpstreamProxy *url.URL // or nil
	LogLevel      string
	// Addresses is the range in which names get their addresses.
	Addresses netip.Prefix

	bypass    rule.Hosts
	private   rule.Hosts
	redirects map[rule.Endpoint]rule.Endpoint
}

// A Revision stands for one loaded config. It can only be compared.
type Revision struct {
	config  *config.Config
	granted string // how a session's grants have changed where its connections may go
}

func networkOf(now, opened *config.Config) Network {
	settings := &now.HTTPProxy
	n := Network{
		Revision:      Revision{config: now},
		UpstreamCA:    string(settings.UpstreamCA),
		UpstreamProxy: settings.UpstreamProxy.URL,
		Addresses:     opened.HTTPProxy.Addresses,
		LogLevel:      settings.LogLevel,
		bypass:        rule.ParseHosts(settings.UpstreamBypass),
		private:       rule.ParseHosts(rule.IntersectHosts(opened.HTTPProxy.AllowPrivate, settings.AllowPrivate)),
		redirects:     map[rule.Endpoint]rule.Endpoint{},
	}
	for from, to := range settings.Redirects {
		if _, ok := opened.HTTPProxy.Redirects[from]; ok {
			n.redirects[from] = to
		}
	}
	return n
}

// revised gives the network a revision of its own if grants have changed it since the session opened.
func (n Network) revised(opened *config.Config) Network {
	if !reflect.DeepEqual(n, networkOf(n.Revision.config, opened)) {
		n.Revision.granted = fmt.Sprint(n.private, n.redirects)
	}
	return n
}

// Redirect applies connect_to, and reports whether that names the endpoint.
func (n Network) Redirect(to rule.Endpoint) (rule.Endpoint, bool) {
	if other, ok := n.redirects[to]; ok {
		return other, true
	}
	return to, false
}

// MayBePrivate reports whether an endpoint may have a private address.
func (n Network) MayBePrivate(to rule.Endpoint) bool { return n.private.Match(to) }

// Chains reports whether an endpoint is reached through UpstreamProxy.
func (n Network) Chains(to rule.Endpoint) bool {
	return n.UpstreamProxy != nil && !n.bypass.Match(to)
}

// loses reports whether a connection made under n went where one under next may not.
func (n Network) loses(next Network, to rule.Endpoint) bool {
	was, redirected := n.Redirect(to)
	is, _ := next.Redirect(to)
	return redirected && was != is || n.MayBePrivate(to) && !next.MayBePrivate(to)
}

// ChannelNetwork is how the daemon itself reaches a service that asks a person.
// No session chose its address, so that may be private.
func ChannelNetwork(c *config.Config, server config.ChannelURL) Network {
	n := networkOf(c, c)
	n.private = rule.ParseHosts([]string{"*"})
	if server.Loopback() {
		n.UpstreamProxy = nil
	}
	return n
}
