package config

import (
	"fmt"
	"slices"
	"strings"

	"clawagent/agent/policy/rule"
)

// Rules is a block of rules on the operations of one protocol.
type Rules struct {
	Deny      []string `yaml:"deny"`
	Ask       []string `yaml:"ask"`
	Allow     []string `yaml:"allow"`
	Otherwise *Effect  `yaml:"otherwise"`

	Key string // such as http_proxy.routes.0.git

	owner            string // such as "the route github.com"
	deny, ask, allow []rule.OpRule
}

// check reads the rules, if there is a block. The owner is for messages.
func (r *Rules) check(d *decoder, key, owner string, grammar rule.Grammar) {
	if r == nil {
		return
	}
	r.Key = key
	r.owner = owner
	r.deny = d.opRules(key+".deny", r.Deny, grammar)
	r.ask = d.opRules(key+".ask", r.Ask, grammar)
	r.allow = d.opRules(key+".allow", r.Allow, grammar)
}

func (d *decoder) opRules(key string, texts []string, grammar rule.Grammar) (rules []rule.OpRule) {
	for i, text := range texts {
		parsed, err := grammar.Parse(text)
		if err != nil {
			d.fail(item(key, i), "%v", err)
		}
		rules = append(rules, parsed)
	}
	return rules
}

// Judge returns the strictest verdict on any of the operations. With no block, all pass.
// The remotes are what {remote} stands for.
func (r *Rules) Judge(ops []rule.Op, remotes ...string) Verdict {
	var verdict Verdict
	if r == nil {
		return verdict
	}
	for _, op := range ops {
		verdict = verdict.Worst(r.judge(op, remotes))
		if verdict.Effect == Deny {
			break
		}
	}
	return verdict
}

func (r *Rules) judge(op rule.Op, remotes []string) Verdict {
	for i, p := range r.deny {
		if p.Catches(op, remotes) {
			return Verdict{Deny, item(r.Key+".deny", i), fmt.Sprintf("%s denies %s", r.owner, quoteOp(op))}
		}
	}
	var verdict Verdict
	listed := false
	for i, p := range r.ask {
		if p.Catches(op, remotes) {
			verdict = verdict.Worst(r.asks(item(r.Key+".ask", i), op))
			// To ask about pushes is not to offer force pushes.
			listed = listed || p.Names(op, remotes)
		}
	}
	allows := func(p rule.OpRule) bool { return p.Matches(op, remotes) }
	if listed || op.Incidental || slices.ContainsFunc(r.allow, allows) {
		return verdict
	}
	name := r.Key + ".otherwise"
	if r.Otherwise == nil {
		name = r.Key + ".allow"
	}
	switch r.otherwise() {
	case Deny:
		return Verdict{Deny, name, fmt.Sprintf("%s does not allow %s", r.owner, quoteOp(op))}
	case Ask:
		return verdict.Worst(r.asks(name, op))
	}
	return verdict
}

func (r *Rules) asks(name string, op rule.Op) Verdict {
	return Verdict{Ask, name, fmt.Sprintf("%s needs approval for %s", r.owner, quoteOp(op))}
}

func (r *Rules) otherwise() Effect {
	switch {
	case r.Otherwise != nil:
		return *r.Otherwise
	case r.Allow != nil:
		return Deny
	}
	return Allow
}

// Restricts reports whether the block could deny, or ask about, an operation with one of the verbs.
func (r *Rules) Restricts(verbs ...string) bool {
	if r == nil {
		return false
	}
	return r.otherwise() != Allow || slices.ContainsFunc(slices.Concat(r.deny, r.ask), func(p rule.OpRule) bool {
		return slices.ContainsFunc(verbs, p.HasVerb)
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
