package rule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An Effect is what a rule does. A stricter one has a higher value.
type Effect int

// The effects.
const (
	Allow Effect = iota
	Ask
	Deny
)

// Effects are their names, in order.
var Effects = []string{"allow", "ask", "deny"}

func (e Effect) String() string { return Effects[e] }

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Effect) UnmarshalText(text []byte) error {
	i := slices.Index(Effects, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not an effect; write allow, ask or deny", text)
	}
	*e = Effect(i)
	return nil
}

// A Verdict is the outcome of a set of rules. The zero value allows.
type Verdict struct {
	Effect Effect
	Rule   string // the key that decided, such as tools.gh.blocked_args.0
	Reason string
}

// Worst returns the stricter of two verdicts, or v if they are equal. If both
// ask, it names the rules of both: a grant for one must not cover the other.
func (v Verdict) Worst(other Verdict) Verdict {
	if other.Effect > v.Effect {
		return other
	}
	if v.Effect == Ask && other.Effect == Ask {
		for _, name := range other.Rules() {
			if !slices.Contains(v.Rules(), name) {
				v.Rule += ", " + name
			}
		}
	}
	return v
}

// Rules lists the rules that a verdict names.
func (v Verdict) Rules() []string { return strings.Split(v.Rule, ", ") }

// A List is the one inner form of every kind of rule in the config: on a tool's arguments, on paths, on a protocol's
// operations, on the gate's classes and on the gate's files. Only the type of their patterns differs.
type List[P any] []Rule[P]

// A Rule gives its verdict to the acts that fit its pattern.
type Rule[P any] struct {
	Pattern P
	Verdict
	// Final keeps later rules out of it even if the rule only asks.
	Final bool
}

// A Fit says how a rule bears on an act.
type Fit int

// The fits.
const (
	Misses  Fit = iota
	Touches     // its verdict holds, but the act is still not listed
	Lists       // its verdict holds, and the act is spared what an unlisted one gets
)

// ListsIf is the fit of a pattern that either matches or does not.
func ListsIf(matches bool) Fit {
	if matches {
		return Lists
	}
	return Misses
}

// Judge goes through the rules in order. One that denies or allows ends that, and those that ask add up,
// so that a grant for one does not answer another. An act that no rule lists also gets the verdict unlisted.
func (l List[P]) Judge(fit func(Rule[P]) Fit, unlisted Verdict) (verdict Verdict) {
	listed := false
	for _, r := range l {
		how := fit(r)
		if how == Misses {
			continue
		}
		verdict = cmp.Or(verdict, r.Verdict).Worst(r.Verdict)
		listed = listed || how == Lists
		if r.Effect == Deny || listed && (r.Effect == Allow || r.Final) {
			return verdict
		}
	}
	if listed {
		return verdict
	}
	return verdict.Worst(unlisted)
}
