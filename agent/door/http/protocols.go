package http

import (
	"clawagent/agent/door/http/protocol"
	"clawagent/agent/door/http/protocol/aws"
	"clawagent/agent/door/http/protocol/git"
	"clawagent/agent/door/http/protocol/graphql"
	"clawagent/agent/door/http/protocol/kubernetes"
	"clawagent/agent/door/http/protocol/mcp"
	"clawagent/agent/door/http/protocol/oci"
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
