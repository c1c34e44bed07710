package authority

import (
	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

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
