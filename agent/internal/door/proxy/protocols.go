package proxy

import (
	"clawagent/agent/internal/door/proxy/protocol"
	"clawagent/agent/internal/door/proxy/protocol/aws"
	"clawagent/agent/internal/door/proxy/protocol/git"
	"clawagent/agent/internal/door/proxy/protocol/graphql"
	"clawagent/agent/internal/door/proxy/protocol/kubernetes"
	"clawagent/agent/internal/door/proxy/protocol/mcp"
	"clawagent/agent/internal/door/proxy/protocol/oci"
)

// protocols has the reader for each block that a route can have, by the block's key.
var protocols = map[string]protocol.Reader{
	"aws":        aws.Read,
	"git":        git.Read,
	"graphql":    graphql.Read,
	"kubernetes": kubernetes.Read,
	"mcp":        mcp.Read,
	"oci":        oci.Read,
}
