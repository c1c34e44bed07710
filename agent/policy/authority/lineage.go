package authority

import "clawagent/agent/config"

// A child may choose any profile, and a route may be for some profiles only. So that a child cannot
// pick itself a better route, it uses no credential that its parent's lacks, and that one's rules hold too.

func (v *View) routeWithinParent(to config.Endpoint) bool {
	if v.parent == nil {
		return true
	}
	within := func(own, parents *config.Config) bool {
		return subset(own.HTTPProxy.Route(to).Credentials, parents.HTTPProxy.Route(to).Credentials)
	}
	return v.parent.Access("", to).Route != "" && within(v.now, v.parent.now) && within(v.opened, v.parent.opened)
}

// inherited returns the configs of the session's parents, as far as they hold other routes for it than its own.
func (v *View) inherited() []*config.Config {
	var configs []*config.Config
	for outer := v.parent; outer != nil; outer = outer.parent {
		if outer.Profile != v.Profile {
			configs = append(configs, outer.now, outer.opened)
		}
	}
	return configs
}

// underParents adds the verdicts of the routes that a request would meet in the session's parents.
func (v *View) underParents(act Act, verdict config.Verdict, tainted bool) config.Verdict {
	if _, routed := act.(Send); routed {
		for _, c := range v.inherited() {
			verdict = verdict.Worst(act.judge(v, c, tainted))
		}
	}
	return verdict
}
