package authority

import (
	"slices"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

// NamedPorts lists the ports that are named with a host which a tool, or else the agent, may reach.
func (v *View) NamedPorts(tool string) []int {
	hosts := slices.Concat(v.Scope.Egress, v.Scope.Routes)
	for _, name := range v.held(tool) {
		hosts = append(hosts, v.now.Credentials[name].Hosts...)
	}
	for _, g := range config.ParseSSHGrants(v.Scope.SSH) {
		hosts = append(hosts, g.Host.Address)
	}
	var ports []int
	for _, pattern := range rule.ParseHosts(hosts) {
		if port := pattern.Port(); port != 0 && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}

// Reaches reports whether a tool, or else the agent, may connect to an endpoint with nobody asked.
func (v *View) Reaches(tool string, to rule.Endpoint) bool {
	return v.Access(tool, to).Opens() || v.Decide(Tunnel{To: to}, false).Effect == rule.Allow
}
