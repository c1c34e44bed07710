package config

import (
	"slices"
	"strings"

	"clawagent/agent/policy/rule"
)

// Rules is a block of rules on the operations of one protocol.
type Rules struct {
	Deny      []string     `yaml:"deny"`
	Ask       []string     `yaml:"ask"`
	Allow     []string     `yaml:"allow"`
	Otherwise *rule.Effect `yaml:"otherwise"`

	Key string // such as http_proxy.routes.0.git

	list     rule.List[rule.OpRule] // each reason still lacks the operation
	unlisted rule.Verdict
}

// check reads the rules, if there is a block. The owner, such as "the route github.com", is for messages.
func (r *Rules) check(d *decoder, key, owner string, grammar rule.Grammar) {
	if r == nil {
		return
	}
	r.Key = key
	r.list = readRules(d, key, owner, r.Deny, r.Ask, r.Allow, grammar.Parse)
	r.unlisted = unlisted(key, owner, r.Otherwise, r.Allow != nil)
}

// readRules turns the keys deny, ask and allow into one list. A reason is the start of a sentence about the act.
func readRules[P any](
	d *decoder, key, owner string, deny, ask, allow []string, parse func(string) (P, error),
) (list rule.List[P]) {
	add := func(effect rule.Effect, texts []string, does string) {
		for i, text := range texts {
			name := item(key+"."+effect.String(), i)
			pattern, err := parse(text)
			if err != nil {
				d.fail(name, "%v", err)
			}
			r := rule.Rule[P]{Pattern: pattern}
			if effect != rule.Allow {
				r.Verdict = rule.Verdict{Effect: effect, Rule: name, Reason: owner + does}
			}
			list = append(list, r)
		}
	}
	add(rule.Deny, deny, " denies ")
	add(rule.Ask, ask, " needs approval for ")
	add(rule.Allow, allow, "")
	return list
}

// unlisted returns the verdict of the key otherwise. Without that key, an allow list denies all else.
func unlisted(key, owner string, otherwise *rule.Effect, hasAllowList bool) rule.Verdict {
	switch {
	case otherwise == nil && hasAllowList:
		return rule.Verdict{Effect: rule.Deny, Rule: key + ".allow", Reason: owner + " does not allow "}
	case otherwise == nil, *otherwise == rule.Allow:
		return rule.Verdict{}
	case *otherwise == rule.Ask:
		return rule.Verdict{Effect: rule.Ask, Rule: key + ".otherwise", Reason: owner + " needs approval for "}
	}
	return rule.Verdict{Effect: rule.Deny, Rule: key + ".otherwise", Reason: owner + " does not allow "}
}

// Judge returns the strictest verdict on any of the operations. With no block, all pass.
// The remotes are what {remote} stands for.
func (r *Rules) Judge(ops []rule.Op, remotes ...string) rule.Verdict {
	var verdict rule.Verdict
	if r == nil {
		return verdict
	}
	for _, op := range ops {
		verdict = verdict.Worst(r.judge(op, remotes))
		if verdict.Effect == rule.Deny {
			break
		}
	}
	return verdict
}

func (r *Rules) judge(op rule.Op, remotes []string) rule.Verdict {
	unlisted := r.unlisted
	if op.Incidental {
		unlisted = rule.Verdict{}
	}
	verdict := r.list.Judge(func(entry rule.Rule[rule.OpRule]) rule.Fit {
		switch p := entry.Pattern; {
		case entry.Effect == rule.Allow:
			return rule.ListsIf(p.Matches(op, remotes))
		case !p.Catches(op, remotes):
			return rule.Misses
		case !p.Names(op, remotes): // to ask about pushes is not to offer force pushes
			return rule.Touches
		}
		return rule.Lists
	}, unlisted)
	if verdict.Effect != rule.Allow {
		verdict.Reason += quoteOp(op)
	}
	return verdict
}

// Restricts reports whether the block could deny, or ask about, an operation with one of the verbs.
func (r *Rules) Restricts(verbs ...string) bool {
	if r == nil {
		return false
	}
	return r.unlisted.Effect != rule.Allow || slices.ContainsFunc(r.list, func(entry rule.Rule[rule.OpRule]) bool {
		return entry.Effect != rule.Allow && slices.ContainsFunc(verbs, entry.Pattern.HasVerb)
	})
}

func quoteOp(op rule.Op) string {
	const most = 300
	text := op.String()
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return "'" + text + "'"
}
