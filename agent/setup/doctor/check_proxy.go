package doctor

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/door/http/ca"
	"clawagent/backends"
)

// proxyFindings is the proxy's part of Check. It makes no CA.
func proxyFindings(ctx context.Context, c *config.Config) (findings []Finding) {
	const subject = "proxy"
	if _, err := ca.LoadRoots(string(c.HTTPProxy.UpstreamCA)); err != nil {
		findings = append(findings, Finding{Level: Failure, Subject: subject, Message: err.Error()})
	}
	if c.HTTPProxy.CA.External {
		if _, err := new(ca.Store).Issuer(c.HTTPProxy.CA); err != nil {
			findings = append(findings, Finding{Level: Failure, Subject: subject, Message: err.Error()})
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
					Level:   Note,
					Subject: "credential " + name,
					Message: "each proxied request runs a program to fetch it; give it a cache_ttl such as 1m, or 0s to keep it so",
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
		findings = append(findings, Finding{Level: Warning, Subject: subject, Message: fmt.Sprintf(
			"Node %d.%d ignores the proxy variables, so its own fetch has no network in a sandbox; use Node 22.21, 24 or later",
			major, minor)})
	}
	return findings
}
