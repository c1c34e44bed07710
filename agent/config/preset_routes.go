package config

import (
	"slices"
	"strings"

	"clawagent/agent/policy/rule"
)

// routesOf returns one route for each host of some presets.
func routesOf(d *decoder, entries []Preset) (routes []Route) {
	var parts []part
	for _, preset := range entries {
		// A later entry of the same preset, as in a profile that extends another, has the say.
		for _, next := range preset.parts(d) {
			parts = slices.DeleteFunc(parts, func(p part) bool {
				return p.Name == next.Name && p.Name != "registry" && p.Name != "kubectl"
			})
			parts = append(parts, next)
		}
	}
	// Shared parts come first, so that what a preset itself says holds.
	slices.SortStableFunc(parts, func(a, b part) int { return strings.Count(b.Name, "/") - strings.Count(a.Name, "/") })
	for _, next := range parts {
		if slices.ContainsFunc(parts, func(p part) bool { return slices.Contains(p.Replaces, next.Name) }) {
			continue
		}
		for _, route := range next.HTTPProxy.Routes {
			i := slices.IndexFunc(routes, func(r Route) bool { return r.Host == route.Host })
			if i < 0 {
				i, routes = len(routes), append(routes, Route{})
			}
			overlay(&routes[i], route)
			routes[i].Key = "presets." + next.preset + "[" + route.Host + "]"
		}
	}
	return routes
}

// addPresetRoutes gives each profile routes of its own. It comes once a profile has all that it extends.
func (c *Config) addPresetRoutes(d *decoder) {
	if len(d.errs) > 0 {
		return
	}
	proxy := &c.HTTPProxy
	var added []Route
	for _, name := range Names(c.Profiles) {
		p := c.Profiles[name]
		for _, tool := range p.Tools {
			if !c.Offers(name, tool) {
				d.fail("profiles."+name+".tools", "%s is a preset's, and would run without its rules; list the preset instead", tool)
			}
		}
		listed := p.Routes
		for _, route := range routesOf(d, p.Presets) {
			pattern, _ := rule.ParseHostPattern(route.Host, rule.HTTPSPort)
			i := slices.IndexFunc(proxy.Routes, func(own Route) bool {
				return proxy.Enabled && own.Serves(name) && (own.pattern == pattern || c.implied && own.pattern.Covers(pattern))
			})
			if i >= 0 && c.implied { // nobody asked for the preset
				continue
			} else if i >= 0 {
				route.adjust(proxy.Routes[i], slices.Contains(listed, proxy.Routes[i].Host))
			}
			if slices.ContainsFunc(p.Presets, func(p Preset) bool { return slices.Contains(p.Gives.Routes, route.Host) }) {
				p.Routes = union(p.Routes, []string{route.Host})
			}
			route.Profiles = []string{name}
			route.check(c, d, route.Key)
			c.checkBound(d, &route)
			added = append(added, route)
		}
		c.Profiles[name] = p
	}
	if added != nil && !proxy.Enabled { // the file's own routes stay off
		proxy.Enabled, proxy.Routes = true, nil
	}
	proxy.Routes = append(added, proxy.Routes...)
}

// adjust adds the user's route for the same host to a preset's. Its login comes only to a profile that lists it.
func (r *Route) adjust(own Route, listed bool) {
	if own.earlier {
		own = own.withoutRules()
	}
	if !listed && own.Profiles == nil {
		own.Inject, own.ClientCert, own.AllowMinting = nil, "", false
	}
	if !listed {
		own.Host = r.Host
	}
	// To allow one of the preset's ask rules, word for word, takes it out.
	drop := func(ask *[]string, allow []string) {
		*ask = slices.DeleteFunc(*ask, func(text string) bool { return slices.Contains(allow, text) })
	}
	drop(&r.Ask, own.Allow)
	if r.AWS != nil && own.AWS != nil {
		drop(&r.AWS.Ask, own.AWS.Allow)
	}
	if r.GraphQL != nil && own.GraphQL != nil { // whose path may only be the default
		own.GraphQL = &GraphQLRules{Rules: own.GraphQL.Rules, Nested: own.GraphQL.Nested}
	}
	overlay(r, own)
}

// PublicRoutes returns the hosts of a profile's routes that come from a preset with no secret and sign nobody in.
// Such a route gives no more than egress to its host would.
func (c *Config) PublicRoutes(profile string) (hosts []string) {
	for _, preset := range c.Profiles[profile].Presets {
		for _, host := range preset.Gives.Routes {
			route := c.HTTPProxy.bestRoute(rule.Endpoint{Host: host, Port: rule.HTTPSPort}, profile)
			if len(preset.Credentials) == 0 && route != nil && route.Host == host && route.Inject == nil && route.SignIn == (SignIn{}) {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// OwnRoutes returns the hosts of the file's own routes that are on.
func (c *Config) OwnRoutes() (hosts []string) {
	for _, route := range c.HTTPProxy.Routes {
		if c.HTTPProxy.Enabled && strings.HasPrefix(route.Key, "http_proxy.") {
			hosts = union(hosts, []string{route.Host})
		}
	}
	return hosts
}
