package config

import (
	"slices"

	"clawagent/agent/policy/rule"
)

// A laterRoute is a route that a session was given from a later config.
type laterRoute struct {
	host string
	from *HTTPProxy
}

// Route returns the route that decides for an endpoint, or nil. Unless the config is
// one profile's, from ForProfile, that is the first for the host, whoever it is for.
func (p *HTTPProxy) Route(e rule.Endpoint) *Route {
	for _, later := range slices.Backward(p.later) {
		if route := later.from.bestRoute(e, p.profile); route != nil && route.Host == later.host {
			return route
		}
	}
	return p.bestRoute(e, p.profile)
}

// bestRoute returns the route with the most specific host, and of several with that host the first.
func (p *HTTPProxy) bestRoute(e rule.Endpoint, profile string) (best *Route) {
	for i := range p.Routes {
		route := &p.Routes[i]
		if p.Enabled && route.pattern.Matches(e) && route.Serves(profile) && (best == nil || !route.pattern.Covers(best.pattern)) {
			best = route
		}
	}
	return best
}

// Serves reports whether the route is for a profile. Every route is for "".
func (r *Route) Serves(profile string) bool {
	return profile == "" || len(r.Profiles) == 0 || slices.Contains(r.Profiles, profile)
}

// Matches reports whether the route's host names an endpoint.
func (r *Route) Matches(e rule.Endpoint) bool { return r.pattern.Matches(e) }

// shadows reports whether r, if it comes first, leaves nothing for another route to decide.
func (r *Route) shadows(other *Route) bool {
	leftOut := func(profile string) bool { return !r.Serves(profile) }
	if len(r.Profiles) > 0 && (len(other.Profiles) == 0 || slices.ContainsFunc(other.Profiles, leftOut)) {
		return false
	}
	return r.pattern == other.pattern
}

// ForProfile returns a copy of the config in which only one profile's routes decide.
func (c *Config) ForProfile(name string) *Config {
	narrowed := *c
	narrowed.HTTPProxy.profile = name
	return &narrowed
}

// WithRoute returns a copy of the config in which the route for host decides wherever it does in a later config.
func (c *Config) WithRoute(host string, later *Config) *Config {
	widened := *c
	widened.HTTPProxy.later = append(slices.Clip(c.HTTPProxy.later), laterRoute{host, &later.HTTPProxy})
	return &widened
}
