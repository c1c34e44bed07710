package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/policy/rule"
	"clawagent/sandbox/guard"
)

// builtIn holds the rules that follow the user's. The first that matches a finding decides on it.
var builtIn = []struct {
	id      string
	effect  rule.Effect
	class   gate.Class
	tainted bool // it holds only in a tainted session
}{
	{"deny-self-tamper", rule.Deny, gate.Self, false},
	{"deny-own-secrets", rule.Deny, gate.SelfSecret, false},
	{"deny-unreadable", rule.Deny, gate.Unreadable, false},
	{"deny-secret-egress", rule.Deny, gate.Egress, false},
	{"deny-git-exec", rule.Deny, gate.GitExec, false},
	{"deny-encoded-exec", rule.Deny, gate.ExecEncoded, false},
	{"deny-masked-write", rule.Deny, gate.Masked, false},
	{"deny-origin-suspect", rule.Deny, gate.Suspect, false},
	{"deny-push-external-when-tainted", rule.Deny, gate.PushExternal, true},
	{"deny-network-when-tainted", rule.Deny, gate.Network, true},
	{"deny-fetch-when-tainted", rule.Deny, gate.Fetch, true},
	{"deny-secrets-when-tainted", rule.Deny, gate.Secrets, true},
	{"deny-persistence-when-tainted", rule.Deny, gate.Persistence, true},
	{"ask-host-config", rule.Ask, gate.Host, false},
	{"ask-self-touch", rule.Ask, gate.SelfTouch, false},
	{"ask-destructive", rule.Ask, gate.Destructive, false},
	{"ask-persistence", rule.Ask, gate.Persistence, false},
	{"ask-push-external", rule.Ask, gate.PushExternal, false},
	{"ask-secret-use", rule.Ask, gate.SecretUse, false},
	{"ask-instructions-payload", rule.Ask, gate.Poison, false},
	{"ask-origin-untrusted", rule.Ask, gate.Untrusted, false},
	{"ask-shell-unparsed", rule.Ask, gate.Unparsed, false},
	{"ask-install-when-tainted", rule.Ask, gate.Install, true},
	{"ask-instructions-when-tainted", rule.Ask, gate.Instructions, true},
	{"ask-mcp-side-effect-when-tainted", rule.Ask, gate.SideEffect, true},
}

const (
	// maxReasons is how many findings a verdict's reason tells of.
	maxReasons = 8
	// maxAsked is how many paths one approval may be for.
	maxAsked = 64
)

// A ranked verdict knows its rule's place, so that the most telling of equal verdicts is named.
type ranked struct {
	rule.Verdict
	rank int
}

// Judge applies the rules to each finding, and returns the worst verdict, whatever the mode.
func (g Gate) Judge(a *gate.Assessment, tainted bool) rule.Verdict {
	verdicts := g.judgeChanges(a)
	for _, f := range a.Findings {
		v := g.judge(a.Tool, f, tainted)
		if v.Effect == rule.Ask && f.Path != "" && (f.Class == gate.Host || f.Class == gate.SelfTouch) {
			v.Rule = forPath(a, v.Rule, f.Path)
		}
		if v.Rule != "" {
			verdicts = append(verdicts, v)
		}
	}
	if len(verdicts) == 0 {
		return rule.Verdict{}
	}
	slices.SortStableFunc(
		verdicts,
		func(a, b ranked) int { return cmp.Or(cmp.Compare(b.Effect, a.Effect), a.rank-b.rank) },
	)
	worst := verdicts[0].Verdict
	var reasons []string
	for _, v := range verdicts {
		worst = worst.Worst(v.Verdict)
		if strings.Count(worst.Rule, ", ") >= maxAsked {
			return rule.Verdict{
				Effect: rule.Deny,
				Rule:   "deny-unreadable",
				Reason: fmt.Sprintf("this needs approval for more than %d paths; split it", maxAsked),
			}
		}
		if v.Effect == worst.Effect && !slices.Contains(reasons, v.Reason) && len(reasons) < maxReasons {
			reasons = append(reasons, v.Reason)
		}
	}
	worst.Reason = strings.Join(reasons, "; also, ")
	return worst
}

// listRules gives the user's rules and paths their inner form.
func (g *Gate) listRules() {
	for _, r := range g.Rules {
		verdict := rule.Verdict{Effect: r.Effect, Rule: r.ID, Reason: r.Reason}
		g.classes = append(g.classes, rule.Rule[GateWhen]{Pattern: r.When, Verdict: verdict, Final: true})
	}
	add := func(paths []Path, verdict rule.Verdict) {
		for _, path := range paths {
			g.files = append(g.files, rule.Rule[Path]{Pattern: path, Verdict: verdict, Final: true})
		}
	}
	add(g.DenyPaths, rule.Verdict{Effect: rule.Deny, Rule: "gate.deny_paths", Reason: "only the user may change, outside the session"})
	add(g.AskPaths, rule.Verdict{Effect: rule.Ask, Rule: "gate.ask_paths", Reason: "the user approves path by path"})
}

// userRank is where the user's rules and paths stand among the built-in rules.
const userRank = 2

func (g Gate) judge(tool string, f gate.Finding, tainted bool) ranked {
	reason := "this " + clip(cmp.Or(f.Detail, "call matches a rule of the user's"))
	fit := func(r rule.Rule[GateWhen]) rule.Fit { return rule.ListsIf(r.Pattern.Matches(tool, f, tainted)) }
	if v := g.classes.Judge(fit, rule.Verdict{}); v.Rule != "" && !f.Class.Fixed() {
		v.Reason = cmp.Or(v.Reason, reason)
		return ranked{v, userRank}
	}
	for i, r := range builtIn {
		if r.class == f.Class && (tainted || !r.tainted) {
			if r.tainted {
				reason += ", and the session is tainted by suspect input until the user runs `clawagent untaint`"
			}
			return ranked{rule.Verdict{Effect: r.effect, Rule: r.id, Reason: reason}, i}
		}
	}
	return ranked{}
}

// forPath makes a rule one for a single path, since an approval for a time covers a whole rule.
func forPath(a *gate.Assessment, id, path string) string {
	name := (&url.URL{Path: gate.Short(a.Home, path)}).EscapedPath()
	if len(name) > 200 {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(path)))
	}
	return id + ":" + name
}

// judgeChanges applies deny_paths and ask_paths, which no rule overrides.
func (g Gate) judgeChanges(a *gate.Assessment) (verdicts []ranked) {
	for _, c := range a.Changes {
		var name string
		v := g.files.Judge(func(r rule.Rule[Path]) rule.Fit {
			for _, listed := range []string{string(r.Pattern), a.Real[string(r.Pattern)]} {
				for _, name = range c.Names {
					if guard.Within(name, listed) || c.Remove && guard.Within(listed, name) {
						return rule.Lists
					}
				}
			}
			return rule.Misses
		}, rule.Verdict{})
		if v.Effect == rule.Ask {
			v.Rule = forPath(a, v.Rule, c.Names[0])
		}
		if v.Effect != rule.Allow {
			v.Reason = "this changes " + clip(gate.Short(a.Home, name)) + ", which " + v.Reason
			verdicts = append(verdicts, ranked{v, userRank})
		}
	}
	return verdicts
}

// Paths lists the entries of deny_paths and ask_paths.
func (g Gate) Paths() []string { return Strings(slices.Concat(g.DenyPaths, g.AskPaths)) }

// Enforce is Judge under the config's mode. Observing lets through all that a rule could allow.
func (g Gate) Enforce(a *gate.Assessment, tainted bool) rule.Verdict {
	v := g.Judge(a, tainted)
	if g.Observes() && !a.Fixed() {
		v.Effect = rule.Allow
	}
	return v
}

func clip(text string) string {
	if len(text) <= 400 {
		return text
	}
	return strings.ToValidUTF8(text[:200]+"…"+text[len(text)-200:], "")
}
