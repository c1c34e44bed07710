package gate

import (
	"slices"
	"strings"
)

// An Assessment is what the engine takes a call for, before any rule applies.
type Assessment struct {
	Tool     string
	Summary  string
	Findings []Finding
	Changes  []Change
	Sent     []Sent
	Notes    Notes // what to remember if the call runs: downloads and new remotes

	Home string
	// Real has the path that each of gate.deny_paths and gate.ask_paths leads to in the sandbox.
	Real map[string]string

	IsShell bool
	IsPlain bool // Summary leaves out nothing that matters
}

// A Change is a file that a call writes or removes.
type Change struct {
	Names  []string // that it goes by, the real one first
	Remove bool     // with all that is in it
}

// Sent is a text that would leave the machine. The engine knows no secret, so FindSecrets looks for those.
type Sent struct {
	Subject  string
	Readings []string // the text as it is, decoded and unscrambled
	// Otherwise is what the text amounts to if it holds none of the user's secrets. Its class may be Plain.
	Otherwise Finding
}

// FindSecrets completes the findings. It must be called before any rule is applied.
func (a *Assessment) FindSecrets(holdsSecret func(text string) bool) {
	for _, sent := range a.Sent {
		if slices.ContainsFunc(sent.Readings, holdsSecret) {
			const detail = "sends out one of the user's secrets; use a brokered tool or route, which adds the secret for you"
			a.Findings = append(a.Findings, Finding{Class: Egress, Subject: sent.Subject, Detail: detail})
		} else if sent.Otherwise.Class != Plain {
			a.Findings = append(a.Findings, sent.Otherwise)
		}
	}
	a.Sent = nil
}

// Classes lists the classes of the findings, in order.
func (a *Assessment) Classes() (names []string) {
	for _, f := range a.Findings {
		if f.Class != Plain {
			names = append(names, string(f.Class))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Fixed reports whether the call is one that no rule can allow.
func (a *Assessment) Fixed() bool {
	return slices.ContainsFunc(a.Findings, func(f Finding) bool { return f.Class.Fixed() })
}

// Exact is the call, whose arguments are input, as a person must see it to approve it.
func (a *Assessment) Exact(input []byte) string {
	switch {
	case a.IsPlain:
		return a.Summary
	case a.IsShell:
		return a.Tool + " " + string(input)
	}
	return a.Summary + " " + string(input)
}

// Short writes a path as a person would.
func Short(home, name string) string {
	if rest, ok := strings.CutPrefix(name, home); ok && len(home) > 1 && (rest == "" || rest[0] == '/') {
		return "~" + rest
	}
	return name
}
