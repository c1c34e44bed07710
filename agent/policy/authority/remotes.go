package authority

import (
	"fmt"
	"slices"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

// Remotes are what {remote} stands for in a rule: repositories such as acme/app.
type Remotes struct {
	Trusted []string
	// Pending ones appeared or changed while a session ran. A request that one would help is put to a person.
	Pending []string
}

// judge returns the verdict of a route's rules, which apply gives for a list of remotes.
func (r Remotes) judge(route *config.Route, apply func(remotes []string) rule.Verdict) rule.Verdict {
	verdict := apply(r.Trusted)
	for _, remote := range r.Pending {
		with := apply(append(slices.Clip(r.Trusted), remote))
		if with.Effect < verdict.Effect {
			return rule.Verdict{
				Effect: rule.Ask,
				Rule:   remoteRule(route, remote),
				Reason: fmt.Sprintf("a session may have made %s a remote of the workspace; "+
					"if you approve, it counts as one from now on", remote),
			}.Worst(with)
		}
		verdict = verdict.Worst(with)
	}
	return verdict
}

// AskedRemotes returns the pending remotes that a person is asked about before a request gets its permit.
func (v *View) AskedRemotes(s Send) (asked []string) {
	if len(s.Remotes.Pending) == 0 {
		return nil
	}
	rules := v.Decide(s, false).Rules()
	for _, remote := range s.Remotes.Pending {
		named := func(route *config.Route) bool { return slices.Contains(rules, remoteRule(route, remote)) }
		if slices.ContainsFunc(v.Judges(s), named) {
			asked = append(asked, remote)
		}
	}
	return asked
}

// remoteRule names the rule that asks about a pending remote.
func remoteRule(route *config.Route, remote string) string { return route.Key + ".remote." + remote }
