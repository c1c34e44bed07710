package classify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/gate"
	"clawagent/agent/gate/call"
	"clawagent/agent/gate/paths"
)

// builtIn holds the rules that follow the user's. The first that matches a finding decides on it.
var builtIn = []struct {
	id      string
	effect  config.Effect
	class   gate.Class
	tainted bool // it holds only in a tainted session
}{
	{"deny-self-tamper", config.Deny, gate.Self, false},
	{"deny-own-secrets", config.Deny, gate.SelfSecret, false},
	{"deny-unreadable", config.Deny, gate.Unreadable, false},
	{"deny-secret-egress", config.Deny, gate.Egress, false},
	{"deny-git-exec", config.Deny, gate.GitExec, false},
	{"deny-encoded-exec", config.Deny, gate.ExecEncoded, false},
	{"deny-masked-write", config.Deny, gate.Masked, false},
	{"deny-origin-suspect", config.Deny, gate.Suspect, false},
	{"deny-push-external-when-tainted", config.Deny, gate.PushExternal, true},
	{"deny-network-when-tainted", config.Deny, gate.Network, true},
	{"deny-fetch-when-tainted", config.Deny, gate.Fetch, true},
	{"deny-secrets-when-tainted", config.Deny, gate.Secrets, true},
	{"deny-persistence-when-tainted", config.Deny, gate.Persistence, true},
	{"ask-host-config", config.Ask, gate.Host, false},
	{"ask-self-touch", config.Ask, gate.SelfTouch, false},
	{"ask-destructive", config.Ask, gate.Destructive, false},
	{"ask-persistence", config.Ask, gate.Persistence, false},
	{"ask-push-external", config.Ask, gate.PushExternal, false},
	{"ask-secret-use", config.Ask, gate.SecretUse, false},
	{"ask-instructions-payload", config.Ask, gate.Poison, false},
	{"ask-origin-untrusted", config.Ask, gate.Untrusted, false},
	{"ask-shell-unparsed", config.Ask, gate.Unparsed, false},
	{"ask-install-when-tainted", config.Ask, gate.Install, true},
	{"ask-instructions-when-tainted", config.Ask, gate.Instructions, true},
	{"ask-mcp-side-effect-when-tainted", config.Ask, gate.SideEffect, true},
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
		if v.Effect == config.Ask && f.Path != "" && (f.Class == gate.Host || f.Class == gate.SelfTouch) {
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

func (a *Assessment) judge(g config.Gate, f gate.Finding, tainted bool) ranked {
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
	check := func(list []config.Path, effect config.Effect, rule, why string) {
		for _, path := range list {
			for _, listed := range []string{string(path), a.view.Real(string(path))} {
				for _, c := range a.changes {
					if i := slices.IndexFunc(c.Names, func(name string) bool { return paths.Within(name, listed) || c.Remove && paths.Within(listed, name) }); i >= 0 {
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
	return slices.ContainsFunc(a.Findings, func(f gate.Finding) bool { return f.Class.Fixed() })
}

func clip(text string) string {
	if len(text) <= 400 {
		return text
	}
	return strings.ToValidUTF8(text[:200]+"…"+text[len(text)-200:], "")
}
