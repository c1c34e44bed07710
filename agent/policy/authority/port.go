package authority

import (
	"fmt"
	"slices"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

// Connect is the act of connecting out through a forwarded port.
type Connect struct {
	Tool string // or "" for the agent itself
	rule.Forward
}

func (c Connect) needs(v *View) Decision {
	name := c.String()
	switch {
	case c.Tool == "" && !slices.Contains(v.Scope.Ports, name):
		return missing(PortKind, name, notListed("port", name, "ports", v.Profile))
	case c.Tool != "" && !slices.Contains(v.tools[c.Tool].Ports, name):
		return Decision{Verdict: rule.Verdict{
			Effect: rule.Deny,
			Rule:   "tools." + c.Tool + ".ports",
			Reason: "the tool no longer has the port " + name,
		}}
	}
	return Decision{}
}

func (Connect) judge(*View, *config.Config, bool) rule.Verdict { return rule.Verdict{} }

func (c Connect) loses(before, after *View) bool {
	was, _ := before.Network.Redirect(c.To)
	is, _ := after.Network.Redirect(c.To)
	return was != is
}

// Accept is the act of taking a connection in through a published port.
type Accept struct{ rule.Publication }

func (a Accept) needs(v *View) Decision {
	if name := a.String(); !slices.Contains(v.Scope.Publish, name) {
		return missing(PublishKind, name, notListed("published port", name, "publish", v.Profile))
	}
	return Decision{}
}

func (Accept) judge(*View, *config.Config, bool) rule.Verdict { return rule.Verdict{} }

func (Accept) loses(_, _ *View) bool { return false }

func notListed(what, name, key, profile string) string {
	const format = "the %s %s is not in this session's scope; add it to %s in the profile %s and start a new session"
	return fmt.Sprintf(format, what, name, key, profile)
}
