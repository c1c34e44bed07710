package authority

import (
	"fmt"
	"slices"

	"clawagent/agent/config"
)

// Remotes are what {remote} stands for in a rule: repositories such as acme/app.
type Remotes struct {
	Trusted []string
	// Pending ones appeared or changed while a session ran. A request that one would help is put to a person.
	Pending []string
}

// judge returns the verdict of a route's rules, which apply gives for a list of remotes.
func (r Remotes) judge(route *config.Route, apply func(remotes []string) config.Verdict) config.Verdict {
	verdict := apply(r.Trusted)
	for _, remote := range r.Pending {
		with := apply(append(slices.Clip(r.Trusted), remote))
		if with.Effect < verdict.Effect {
			return config.Verdict{
				Effect: config.Ask,
				Rule:   RemoteRule(route, remote),
				Reason: fmt.Sprintf("%s became a remote of the workspace while a session ran; "+
					"if you approve, it counts as one from now on", remote),
			}.Worst(with)
		}
		verdict = verdict.Worst(with)
	}
	return verdict
}

// RemoteRule names the rule that asks about a pending remote.
func RemoteRule(route *config.Route, remote string) string { return route.Key + ".remote." + remote }
