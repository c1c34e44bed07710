package classify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/internal/classify/call"
	"clawagent/agent/internal/classify/place"
	"clawagent/agent/internal/gate/class"
)

// builtIn holds the rules that follow the user's. The first that matches a finding decides on it.
var builtIn = []struct {
	id      string
	effect  config.Effect
	class   class.Class
	tainted bool // it holds only in a tainted session
}{
	{"deny-self-tamper", config.Deny, class.Self, false},
	{"deny-own-secrets", config.Deny, class.SelfSecret, false},
	{"deny-unreadable", config.Deny, class.Unreadable, false},
	{"deny-secret-egress", config.Deny, class.Egress, false},
	{"deny-git-exec", config.Deny, class.GitExec, false},
	{"deny-encoded-exec", config.Deny, class.ExecEncoded, false},
	{"deny-masked-write", config.Deny, class.Masked, false},
	{"deny-origin-suspect", config.Deny, class.Suspect, false},
	{"deny-push-external-when-tainted", config.Deny, class.PushExternal, true},
	{"deny-network-when-tainted", config.Deny, class.Network, true},
	{"deny-fetch-when-tainted", config.Deny, class.Fetch, true},
	{"deny-secrets-when-tainted", config.Deny, class.Secrets, true},
	{"deny-persistence-when-tainted", config.Deny, class.Persistence, true},
	{"ask-host-config", config.Ask, class.Host, false},
	{"ask-self-touch", config.Ask, class.SelfTouch, false},
	{"ask-destructive", config.Ask, class.Destructive, false},
	{"ask-persistence", config.Ask, class.Persistence, false},
	{"ask-push-external", config.Ask, class.PushExternal, false},
	{"ask-secret-use", config.Ask, class.SecretUse, false},
	{"ask-instructions-payload", config.Ask, class.Poison, false},
	{"ask-origin-untrusted", config.Ask, class.Untrusted, false},
	{"ask-shell-unparsed", config.Ask, class.Unparsed, false},
	{"ask-install-when-tainted", config.Ask, class.Install, true},
	{"ask-instructions-when-tainted", config.Ask, class.Instructions, true},
	{"ask-mcp-side-effect-when-tainted", config.Ask, class.SideEffect, true},
}

// maxReasons is how many findings a verdict's reason tells of.
const maxReasons = 8

// A ranked verdict knows its rule's place, so that the most telling of equal verdicts is named.
type ranked struct {
	config.Verdict
	rank int
}

// Judge applies the rules to each finding, and returns the worst verdict, whatever the mode.
func (a *Assessment) Judge(g config.Gate, tainted bool) config.Verdict {
	verdicts := a.listed(g)
	for _, f := range a.Findings {
		v := a.judge(g, f, tainted)
		if v.Effect == config.Ask && f.Path != "" && (f.Class == class.Host || f.Class == class.SelfTouch) {
			v.Rule = a.forPath(v.Rule, f.Path)
		}
		if v.Rule != "" {
			verdicts = append(verdicts, v)
		}
	}
	if len(verdicts) == 0 {
		return config.Verdict{}
	}
	slices.SortStableFunc(
		verdicts,
		func(a, b ranked) int { return cmp.Or(cmp.Compare(b.Effect, a.Effect), a.rank-b.rank) },
	)
	worst := verdicts[0].Verdict
	var reasons []string
	for _, v := range verdicts {
		worst = worst.Worst(v.Verdict)
		if strings.Count(worst.Rule, ", ") >= call.MaxTargets {
			return config.Verdict{
				Effect: config.Deny,
				Rule:   "deny-unreadable",
				Reason: fmt.Sprintf("this needs approval for more than %d paths; split it", call.MaxTargets),
			}
		}
		if v.Effect == worst.Effect && !slices.Contains(reasons, v.Reason) && len(reasons) < maxReasons {
			reasons = append(reasons, v.Reason)
		}
	}
	worst.Reason = strings.Join(reasons, "; also, ")
	return worst
}

func (a *Assessment) judge(g config.Gate, f class.Finding, tainted bool) ranked {
	reason := "this " + clip(cmp.Or(f.Detail, "call matches a rule of the user's"))
	for _, r := range g.Rules {
		if !f.Class.Fixed() && r.When.Matches(a.tool, f, tainted) {
			return ranked{config.Verdict{Effect: r.Effect, Rule: r.ID, Reason: cmp.Or(r.Reason, reason)}, 2}
		}
	}
	for i, r := range builtIn {
		if r.class == f.Class && (tainted || !r.tainted) {
			if r.tainted {
				reason += ", and the session is tainted by suspect input until the user runs `clawagent untaint`"
			}
			return ranked{config.Verdict{Effect: r.effect, Rule: r.id, Reason: reason}, i}
		}
	}
	return ranked{}
}

// forPath makes a rule one for a single path, since an approval for a time covers a whole rule.
func (a *Assessment) forPath(rule, path string) string {
	name := (&url.URL{Path: a.view.Short(path)}).EscapedPath()
	if len(name) > 200 {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(path)))
	}
	return rule + ":" + name
}

// listed applies deny_paths and ask_paths, which no rule overrides.
func (a *Assessment) listed(g config.Gate) (verdicts []ranked) {
	if len(a.changes) == 0 {
		return nil
	}
	check := func(paths []config.Path, effect config.Effect, rule, why string) {
		for _, path := range paths {
			for _, listed := range []string{string(path), a.view.Real(string(path))} {
				for _, c := range a.changes {
					if i := slices.IndexFunc(c.Names, func(name string) bool { return place.Within(name, listed) || c.Remove && place.Within(listed, name) }); i >= 0 {
						v := config.Verdict{
							Effect: effect,
							Rule:   rule,
							Reason: "this changes " + clip(a.view.Short(c.Names[i])) + why,
						}
						if effect == config.Ask {
							v.Rule = a.forPath(rule, c.Names[0])
						}
						verdicts = append(verdicts, ranked{v, 2})
					}
				}
			}
		}
	}
	check(g.DenyPaths, config.Deny, "gate.deny_paths", ", which only the user may change, outside the session")
	check(g.AskPaths, config.Ask, "gate.ask_paths", ", which the user approves path by path")
	return verdicts
}

// Enforce is Judge under the config's mode. Observing lets through all that a rule could allow.
func (a *Assessment) Enforce(g config.Gate, tainted bool) config.Verdict {
	v := a.Judge(g, tainted)
	if g.Observes() && !a.Fixed() {
		v.Effect = config.Allow
	}
	return v
}

// Fixed reports whether the call is one that no rule can allow.
func (a *Assessment) Fixed() bool {
	return slices.ContainsFunc(a.Findings, func(f class.Finding) bool { return f.Class.Fixed() })
}

func clip(text string) string {
	if len(text) <= 400 {
		return text
	}
	return strings.ToValidUTF8(text[:200]+"…"+text[len(text)-200:], "")
}
