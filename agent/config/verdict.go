package config

import (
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

var effects = []string{"allow", "ask", "deny"}

func (e Effect) String() string { return effects[e] }

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Effect) UnmarshalText(text []byte) error {
	i := slices.Index(effects, string(text))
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
