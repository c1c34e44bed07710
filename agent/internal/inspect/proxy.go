package inspect

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/internal/ca"
	"clawagent/backends"
)

// proxyFindings is the proxy's part of Check. It makes no CA.
func proxyFindings(ctx context.Context, c *config.Config) (findings []Finding) {
	const subject = "proxy"
	if _, err := ca.LoadRoots(string(c.HTTPProxy.UpstreamCA)); err != nil {
		findings = append(findings, Finding{Failure, subject, err.Error()})
	}
	if c.HTTPProxy.CA.External {
		if _, err := new(ca.Store).Issuer(c.HTTPProxy.CA); err != nil {
			findings = append(findings, Finding{Failure, subject, err.Error()})
		}
	}
	for _, name := range config.Names(c.Credentials) {
		proxied := len(c.Credentials[name].Hosts) > 0
		for _, route := range c.HTTPProxy.Routes {
			proxied = proxied || slices.Contains(route.Credentials, name)
		}
		if proxied && backends.Uncached(c.Credentials[name].Backend) {
			findings = append(
				findings,
				Finding{
					Note,
					"credential " + name,
					"each proxied request runs a program to fetch it; give it a cache_ttl such as 1m, or 0s to keep it so",
				},
			)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	version, _ := exec.CommandContext(ctx, "node", "--version").Output()
	var major, minor int
	if _, err := fmt.Sscanf(string(version), "v%d.%d", &major, &minor); err == nil && major < 24 &&
		(major != 22 || minor < 21) {
		findings = append(findings, Finding{Warning, subject, fmt.Sprintf(
			"Node %d.%d ignores the proxy variables, so its own fetch has no network in a sandbox; use Node 22.21, 24 or later",
			major, minor)})
	}
	return findings
}
