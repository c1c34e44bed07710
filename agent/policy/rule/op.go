package rule

import (
	"fmt"
	"slices"
	"strings"
)

// An Op is one thing that a request does, such as `push acme/app:refs/heads/x`.
type Op struct {
	Verb   string
	Object string

	// Detail follows the operation in a prompt, and an approval for once covers no other. It is never logged.
	Detail string
	// Includes is a milder verb. A rule that denies it or asks about it does the same for this one.
	Includes string
	// Spans is set if the operation reaches every value of the object's first segment.
	Spans bool
	// Incidental is set if the operation needs no rule that allows it. One that denies or asks still holds.
	Incidental bool
}

func (o Op) String() string { return o.Verb + " " + o.Object }

// OpStrings returns operations as the log has them, each once.
func OpStrings(ops []Op) []string {
	var texts []string
	seen := map[string]bool{}
	for _, op := range ops {
		text := op.String()
		if !seen[text] {
			seen[text] = true
			texts = append(texts, text)
		}
	}
	return texts
}

// A Grammar says what one protocol's rules may hold.
type Grammar struct {
	Verbs   []string // nil for any
	Example string   // a whole rule, for messages
	Remotes bool     // an object may hold RemoteWord
	// Check, if set, returns an error for a verb and an object that no operation could match.
	Check func(verb, object string) error
}

// An OpRule matches operations. It is written `VERB[,VERB...] OBJECT`.
type OpRule struct {
	verbs  []glob
	object string
	exact  glob
	loose  glob
}

// Parse reads a rule. In its verbs and its object, * is any text within one segment, and ** is any text.
func (g Grammar) Parse(text string) (OpRule, error) {
	const star = `[^/]*`
	var r OpRule
	verbs, object, _ := strings.Cut(strings.TrimSpace(text), " ")
	r.object = strings.TrimSpace(object)
	if r.object == "" || slices.Contains(strings.Split(verbs, ","), "") {
		return r, fmt.Errorf("%q is not VERB[,VERB...] OBJECT, with no space among the verbs; write it like '%s'",
			text, g.Example)
	}
	if !g.Remotes && strings.Contains(text, RemoteWord) {
		return r, fmt.Errorf("%s has a meaning only in git, github and path rules; name the object", RemoteWord)
	}
	for verb := range strings.SplitSeq(strings.ToLower(verbs), ",") {
		pattern, err := compileGlob(verb, star, true)
		if err != nil {
			return r, fmt.Errorf("%q %w", text, err)
		}
		known := slices.ContainsFunc(g.Verbs, func(name string) bool { return pattern.matches(name, nil) })
		if g.Verbs != nil && !known {
			return r, fmt.Errorf("%q is not a verb here; write one of %s", verb, strings.Join(g.Verbs, ", "))
		}
		if g.Check != nil {
			if err := g.Check(verb, r.object); err != nil {
				return r, fmt.Errorf("%q would match nothing: %w", text, err)
			}
		}
		r.verbs = append(r.verbs, pattern)
	}
	var err error
	if r.exact, err = compileGlob(r.object, star, false); err != nil {
		return r, fmt.Errorf("%q %w", text, err)
	}
	// Whoever denies * does not mean to let a name with a slash in it through.
	loose := r.object
	if loose == "*" {
		loose = "**"
	}
	r.loose, err = compileGlob(loose, star, true)
	return r, err
}

// HasVerb reports whether the rule is about a verb.
func (r OpRule) HasVerb(verb string) bool {
	return slices.ContainsFunc(r.verbs, func(g glob) bool { return g.matches(verb, nil) })
}

// Matches reports whether the rule covers an operation to the letter, as one that allows must.
func (r OpRule) Matches(op Op, remotes []string) bool {
	return r.HasVerb(op.Verb) && r.exact.matches(op.Object, remotes)
}

// Names is like Matches, but letter case does not count, since it does not for many servers.
func (r OpRule) Names(op Op, remotes []string) bool {
	return r.HasVerb(op.Verb) && r.loose.matches(op.Object, remotes)
}

// Catches reports whether the rule names an operation, or any part of what it does.
func (r OpRule) Catches(op Op, remotes []string) bool {
	if !r.HasVerb(op.Verb) && (op.Includes == "" || !r.HasVerb(op.Includes)) {
		return false
	}
	if r.loose.matches(op.Object, remotes) {
		return true
	}
	if !op.Spans {
		return false
	}
	// A pattern matches its own text, so the rule's first segment can stand in for the object's.
	first, _, _ := strings.Cut(r.object, "/")
	_, rest, _ := strings.Cut(op.Object, "/")
	return r.loose.matches(first+"/"+rest, remotes)
}

// ShowOps returns operations as a person must see them. All are named before the first
// detail, so that a long one cannot push another operation out of sight.
func ShowOps(ops []Op) string {
	if len(ops) == 1 {
		return ops[0].String() + ops[0].Detail
	}
	var details []string
	for _, op := range ops {
		if op.Detail != "" {
			details = append(details, op.String()+op.Detail)
		}
	}
	text := strings.Join(OpStrings(ops), "; ")
	if details != nil {
		text += ". In full: " + strings.Join(details, "; ")
	}
	return text
}
