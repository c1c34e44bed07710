package authority

import "clawagent/agent/config"

// Hook is the act of making one of the agent's own tool calls, which its host puts to the gate.
type Hook struct {
	Call Classified
	// Suspect is set if the session has read what would taint it. An observing gate taints nothing.
	Suspect bool
}

// A Classified is a call as the gate's engine took it.
type Classified interface {
	Enforce(g config.Gate, tainted bool) config.Verdict
	Judge(g config.Gate, tainted bool) config.Verdict
}

// A hook asks for no secret, so every session's scope covers it.
func (Hook) needs(*View) Decision { return Decision{} }

func (h Hook) judge(_ *View, c *config.Config, tainted bool) config.Verdict {
	return h.Call.Enforce(c.Gate, tainted || h.Suspect && c.Gate.Observes())
}

func (Hook) loses(_, _ *View) bool { return false }

// Observed returns what the gate would do to a call if it were not only observing.
func (v *View) Observed(h Hook, tainted bool) config.Verdict {
	if !v.now.Gate.Observes() {
		return config.Verdict{}
	}
	return h.Call.Judge(v.now.Gate, tainted || h.Suspect)
}

// Taints reports whether suspect input taints the session, and is not only logged.
func (v *View) Taints() bool { return !v.now.Gate.Observes() || !v.opened.Gate.Observes() }

// Result is the act of reading a tool call's result. It is always allowed, and logged under Rule.
type Result struct{ Rule string }

func (Result) needs(*View) Decision { return Decision{} }

func (r Result) judge(*View, *config.Config, bool) config.Verdict {
	return config.Verdict{Rule: r.Rule}
}

func (Result) loses(_, _ *View) bool { return false }
