package proxy

import (
	"clawagent/agent/internal/door/proxy/protocol"
)

// protocols has the reader for each block that a route can have, by the block's key.
var protocols = map[string]protocol.Reader{}
