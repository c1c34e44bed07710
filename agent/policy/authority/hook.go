package authority

import (
	"clawagent/agent/config"
	"clawagent/agent/gate"
	"clawagent/agent/policy/rule"
)

// Hook is the act of making one of the agent's own tool calls, which its host puts to the gate.
type Hook struct {
	Call *gate.Assessment
	// Suspect is set if the session has read what would taint it. An observing gate taints nothing.
	Suspect bool
}

// A hook asks for no secret, so every session's scope covers it.
func (Hook) needs(*View) Decision { return Decision{} }

func (h Hook) judge(_ *View, c *config.Config, tainted bool) rule.Verdict {
	return c.Gate.Enforce(h.Call, tainted || h.Suspect && c.Gate.Observes())
}

func (Hook) loses(_, _ *View) bool { return false }

// Observed returns what the gate would do to a call if it were not only observing.
func (v *View) Observed(h Hook, tainted bool) rule.Verdict {
	if !v.now.Gate.Observes() {
		return rule.Verdict{}
	}
	return v.now.Gate.Judge(h.Call, tainted || h.Suspect)
}

// GatePaths lists the paths that the gate's rules name, for the engine to resolve.
func (v *View) GatePaths() []string { return union(v.now.Gate.Paths(), v.opened.Gate.Paths()) }

// Taints reports whether suspect input taints the session, and is not only logged.
func (v *View) Taints() bool { return !v.now.Gate.Observes() || !v.opened.Gate.Observes() }

// Result is the act of reading a tool call's result. It is always allowed, and logged under Rule.
type Result struct{ Rule string }

func (Result) needs(*View) Decision { return Decision{} }

func (r Result) judge(*View, *config.Config, bool) rule.Verdict {
	return rule.Verdict{Rule: r.Rule}
}

func (Result) loses(_, _ *View) bool { return false }
