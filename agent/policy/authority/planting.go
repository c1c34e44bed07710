package authority

import (
	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

// KeepPlanting is the act of going on, for a session that keeps putting back what is held.
// Each time leaves a moment in which the user's git could run it, so a person decides.
type KeepPlanting struct{}

func (KeepPlanting) needs(*View) Decision { return Decision{} }

func (KeepPlanting) judge(*View, *config.Config, bool) rule.Verdict {
	return rule.Verdict{
		Effect: rule.Ask,
		Rule:   "hold",
		Reason: "the session keeps planting what git would run outside, so it is paused; without a yes it is ended",
	}
}

func (KeepPlanting) loses(_, _ *View) bool { return false }
