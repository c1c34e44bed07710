package config

import (
	"slices"
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/policy/rule"
)

// Gate configures the checks on agent hooks.
type Gate struct {
	Mode      string     `yaml:"mode"`
	Rules     []GateRule `yaml:"rules"`
	AskPaths  []Path     `yaml:"ask_paths"`
	DenyPaths []Path     `yaml:"deny_paths"`

	classes rule.List[GateWhen]
	files   rule.List[Path]
}

// Observes reports whether the gate only logs what it would do.
func (g Gate) Observes() bool { return g.Mode == "observe" }

// A GateRule decides on the parts of a tool call that it matches.
type GateRule struct {
	ID     string      `yaml:"id"`
	Effect rule.Effect `yaml:"effect"`
	Reason string      `yaml:"reason"`
	When   GateWhen    `yaml:"when"`
}

// GateWhen holds a rule's conditions. All that are set must hold.
type GateWhen struct {
	Classes []gate.Class `yaml:"classes"`
	Taint   string       `yaml:"taint"`
	Tools   []string     `yaml:"tools"`
	Pattern Pattern      `yaml:"pattern"`
}

// Matches reports whether the conditions hold for one finding in a call of tool.
func (w GateWhen) Matches(tool string, f gate.Finding, tainted bool) bool {
	return (len(w.Classes) == 0 || slices.Contains(w.Classes, f.Class)) &&
		(w.Taint != "suspect" || tainted) && (w.Taint != "none" || !tainted) &&
		(len(w.Tools) == 0 || slices.ContainsFunc(w.Tools, func(name string) bool { return namesTool(name, tool) })) &&
		(w.Pattern.Regexp == nil || w.Pattern.MatchString(f.Subject))
}

func namesTool(name, tool string) bool {
	prefix, open := strings.CutSuffix(strings.ToLower(name), "*")
	tool = strings.ToLower(strings.TrimSpace(tool))
	return tool == prefix || open && strings.HasPrefix(tool, prefix)
}

func (c *Config) checkGate(d *decoder) {
	d.oneOf("gate.mode", c.Gate.Mode, "enforce", "observe")
	if c.Gate.Observes() {
		d.warn("gate.mode", "observe only logs what the gate would stop; write enforce once the log looks right")
	}
	c.Gate.listRules()
	seen := map[string]bool{}
	for i, r := range c.Gate.Rules {
		key := item("gate.rules", i)
		if !ValidName(r.ID) || seen[r.ID] {
			d.fail(key+".id", "each rule needs an id of its own, made of letters, digits and . _ -; name it")
		}
		seen[r.ID] = true
		if r.Effect == rule.Allow && !d.has(key+".effect") {
			d.fail(key, "has no effect; add `effect: allow`, ask or deny")
		}
		d.oneOf(key+".when.taint", r.When.Taint, "any", "none", "suspect")
		if d.has(key+".when.classes") && len(r.When.Classes) == 0 ||
			d.has(key+".when.tools") && len(r.When.Tools) == 0 {
			d.fail(key+".when", "an empty list would match every call; fill it in or remove it")
		}
		for j, name := range r.When.Classes {
			if at := item(key+".when.classes", j); !slices.Contains(gate.All, name) {
				nearest := slices.MinFunc(gate.All, func(a, b gate.Class) int {
					return distance(string(name), string(a)) - distance(string(name), string(b))
				})
				d.fail(at, "%q is not a class; did you mean %q?", name, nearest)
			} else if name.Fixed() && r.Effect != rule.Deny {
				d.fail(at, "%s is always denied; take it out of this rule, and make such changes yourself", name)
			}
		}
	}
	for key, paths := range map[string][]Path{"gate.ask_paths": c.Gate.AskPaths, "gate.deny_paths": c.Gate.DenyPaths} {
		for i, path := range paths {
			if path == "" || strings.ContainsAny(string(path), "*?") {
				d.fail(item(key, i),
					"must name one file or folder, with no wildcard; a folder covers all that is in it")
			}
		}
	}
}
