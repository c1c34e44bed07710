package config

import (
	"fmt"
	"slices"
	"strings"

	"clawagent/agent/policy/rule"
)

// Judge is JudgePath for a workspace with no remote.
func (r *Route) Judge(method, path string) Verdict { return r.JudgePath(method, path, nil) }

// JudgePath applies the route's own lists to a method, and a path as it was sent.
// Servers differ in how they read a path, so a deny or ask rule need match only
// one reading of it, and the allow list must match each.
func (r *Route) JudgePath(method, path string, remotes []string) Verdict {
	if len(r.deny)+len(r.allow)+len(r.ask) == 0 && r.Otherwise == nil {
		return Verdict{}
	}
	method = strings.ToUpper(method)
	normal, all := rule.PathReadings(path)
	catches := func(p rule.PathRule) bool {
		return slices.ContainsFunc(all, func(path string) bool { return p.Catches(method, path, remotes) })
	}
	if i := slices.IndexFunc(r.deny, catches); i >= 0 {
		return Verdict{Deny, item(r.Key+".deny", i), fmt.Sprintf("the route %s denies '%s'", r.Host, r.Deny[i])}
	}
	var verdict Verdict
	for i, p := range r.ask {
		if catches(p) {
			reason := fmt.Sprintf("the route %s needs approval for '%s'", r.Host, r.Ask[i])
			verdict = verdict.Worst(Verdict{Ask, item(r.Key+".ask", i), reason})
		}
	}
	for _, path := range normal {
		if !r.lists(method, path, remotes) {
			return verdict.Worst(r.unlisted(method, path))
		}
	}
	return verdict
}

// lists reports whether one reading of a path is spared `otherwise`. Without that key,
// an ask rule only adds a question to what the allow list lets through.
func (r *Route) lists(method, path string, remotes []string) bool {
	allows := func(p rule.PathRule) bool { return p.Matches(method, path, remotes...) }
	if r.Otherwise == nil {
		return len(r.allow) == 0 || slices.ContainsFunc(r.allow, allows)
	}
	asks := func(p rule.PathRule) bool {
		return p.Catches(method, path, remotes) || p.Catches(method, strings.TrimSuffix(path, "/"), remotes)
	}
	return slices.ContainsFunc(r.allow, allows) || slices.ContainsFunc(r.ask, asks)
}

func (r *Route) unlisted(method, path string) Verdict {
	const refusal = "the route %s does not allow %.20s %.200q"
	switch {
	case r.Otherwise == nil:
		return Verdict{Deny, r.Key + ".allow", fmt.Sprintf(refusal, r.Host, method, path)}
	case *r.Otherwise == Deny:
		return Verdict{Deny, r.Key + ".otherwise", fmt.Sprintf(refusal, r.Host, method, path)}
	case *r.Otherwise == Ask:
		reason := fmt.Sprintf("the route %s needs approval for %.20s %.200q", r.Host, method, path)
		return Verdict{Ask, r.Key + ".otherwise", reason}
	}
	return Verdict{}
}
