package doctor

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

// waysRoundGitRules finds the SSH keys with which a session could push where a route's git rules hold.
func waysRoundGitRules(c *config.Config) (findings []Finding) {
	if !c.HTTPProxy.Enabled {
		return nil
	}
	for _, name := range config.Names(c.Profiles) {
		profile := c.Profiles[name]
		for i := range c.HTTPProxy.Routes {
			route := &c.HTTPProxy.Routes[i]
			if route.Git == nil || !route.Git.Restricts("fetch", "push", "force-push", "delete") ||
				!route.Serves(name) || !slices.Contains(profile.Routes, route.Host) && !bringsSecret(c, profile, route) {
				continue
			}
			for _, key := range profile.SSH {
				if key.Hosts != nil && !slices.ContainsFunc(key.Hosts, func(h config.SSHHost) bool { return isAt(h, route) }) {
					continue
				}
				const format = "the SSH key %s can log in to %s, and so push round the rules in %s, which see only HTTPS; " +
					"give the key hosts that leave that one out, and use an https:// remote"
				findings = append(findings,
					Finding{Level: Warning, Subject: "profile " + name, Message: fmt.Sprintf(format, key.Key, route.Host, route.Git.Key)})
			}
		}
	}
	return findings
}

// bringsSecret reports whether one of a profile's tools comes under a route's rules by a placeholder.
func bringsSecret(c *config.Config, profile config.Profile, route *config.Route) bool {
	return slices.ContainsFunc(profile.Tools, func(tool string) bool {
		return slices.ContainsFunc(c.Tools[tool].Credentials, func(credential string) bool {
			return slices.Contains(c.Credentials[credential].Hosts, route.Host)
		})
	})
}

// isAt ignores ports, and knows the second names under which forges offer SSH.
func isAt(h config.SSHHost, route *config.Route) bool {
	host, _, _ := net.SplitHostPort(h.Address)
	port := rule.HTTPSPort
	if e, err := rule.ParseEndpoint(strings.TrimLeft(route.Host, "*."), port); err == nil {
		port = e.Port
	}
	return slices.ContainsFunc([]string{"", "ssh.", "altssh."}, func(prefix string) bool {
		return route.Matches(rule.Endpoint{Host: strings.TrimPrefix(host, prefix), Port: port})
	})
}
