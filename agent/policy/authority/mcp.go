package authority

import (
	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

// Message is the act of passing a message to an MCP server that runs as a tool.
type Message struct {
	Tool string
	Ops  []rule.Op
}

func (m Message) needs(v *View) Decision {
	d := Run{Tool: m.Tool}.needs(v)
	d.Credentials = nil // the server got them when it started
	return d
}

func (m Message) judge(_ *View, c *config.Config, tainted bool) config.Verdict {
	tool := c.Tools[m.Tool]
	return tool.MCP.Judge(m.Ops).Worst(whenTainted(tainted, tool.WhenTainted, "tools."+m.Tool))
}

func (Message) loses(_, _ *View) bool { return false }

func (m Message) operations() []string { return rule.OpStrings(m.Ops) }
