package authority

import (
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
	"clawagent/backends"
)

// An Access is what the agent, or one of its tools, may use at one HTTPS endpoint.
type Access struct {
	// Route is the host of the session's route there, or "".
	Route string
	// Inject is the header that the route sets, or nil. ClientCert names its certificate, or is "".
	Inject     *config.Injection
	ClientCert string
	// Injected lists the credentials of those two.
	Injected []string
	// Bound holds the credentials whose placeholders are swapped there.
	Bound map[string]config.Bindings
}

// Opens reports whether requests to the endpoint are read, and not tunnelled.
func (a Access) Opens() bool { return a.Route != "" || len(a.Bound) > 0 }

// Access returns what a tool may use at an endpoint. With no tool, it is for the agent itself.
func (v *View) Access(tool string, to rule.Endpoint) Access {
	var a Access
	now := v.now.HTTPProxy.Route(to)
	opened := now
	if v.opened != v.now {
		opened = v.opened.HTTPProxy.Route(to)
	}
	if v.hasRoute(now) && v.hasRoute(opened) && v.routeWithinParent(to) {
		a.Route = now.Host
		if subset(opened.Credentials, now.Credentials) {
			a.Injected = opened.Credentials
			if now.Inject != nil {
				a.Inject = opened.Inject
			}
			if now.ClientCert == opened.ClientCert {
				a.ClientCert = now.ClientCert
			}
		}
	}
	for _, name := range v.held(tool) {
		bindings := config.Bound(name, v.opened, v.now)
		if !bindings.Covers(to) || !v.bindingHolds(name, tool, a.Route != "" || v.egress.Match(to)) {
			continue
		}
		if a.Bound == nil {
			a.Bound = map[string]config.Bindings{}
		}
		a.Bound[name] = bindings
	}
	return a
}

func (v *View) hasRoute(route *config.Route) bool {
	return route != nil && slices.Contains(v.Scope.Routes, route.Host)
}

// held lists the credentials that a tool, or else the agent, has a variable or file for.
func (v *View) held(tool string) []string {
	if tool != "" {
		return v.tools[tool].Credentials
	}
	var names []string
	for _, variable := range v.Scope.Env {
		_, name, _ := strings.Cut(variable, "=")
		names = append(names, name)
	}
	return names
}

// bindingHolds deals with a credential that has hosts in only one of the two configs.
func (v *View) bindingHolds(credential, tool string, reachable bool) bool {
	now := v.now.Credentials[credential]
	opened := v.opened.Credentials[credential]
	switch {
	case len(opened.Hosts) == 0: // new hosts keep the secret from a tool, but lead it nowhere new
		return reachable || onHostNetwork(v.tools[tool])
	case len(now.Hosts) == 0: // the old hosts were named for the old secret
		return backends.Same(now.Backend, opened.Backend)
	}
	return true
}

// IsBound reports whether a tool gets only a placeholder for a credential.
func (v *View) IsBound(credential string) bool {
	return config.Bound(credential, v.opened, v.now) != nil
}

// SentTo lists the credentials that any session's route may have sent to an endpoint.
func (v *View) SentTo(to rule.Endpoint) []string {
	if !v.now.HTTPProxy.Enabled {
		return nil
	}
	var credentials []string
	for i := range v.now.HTTPProxy.Routes {
		if route := &v.now.HTTPProxy.Routes[i]; route.Matches(to) {
			credentials = union(credentials, route.Credentials)
		}
	}
	return credentials
}
