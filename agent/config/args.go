package config

import (
	"cmp"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"clawagent/agent/policy/rule"
)

// An ArgRule matches a tool's arguments.
type ArgRule struct {
	Pattern Pattern   `yaml:"pattern"`
	Match   string    `yaml:"match"`
	Argv    []Pattern `yaml:"argv"`
	Message string    `yaml:"message"`
}

func (r ArgRule) matches(args []string) bool {
	if r.Match == "argv" {
		return slices.EqualFunc(r.Argv, args, func(p Pattern, arg string) bool { return p.MatchString(arg) })
	}
	return r.Match != "command" && slices.ContainsFunc(args, r.Pattern.MatchString) ||
		r.Match != "arg" && r.Pattern.MatchString(strings.Join(args, " "))
}

// Judge applies the tool's rules to a call.
func (t Tool) Judge(args []string) rule.Verdict {
	return t.args.Judge(func(entry rule.Rule[ArgRule]) rule.Fit {
		fit := rule.ListsIf(entry.Pattern.matches(args))
		if entry.Effect == rule.Ask { // to ask about a command does not put it on the allowlist
			fit = min(fit, rule.Touches)
		}
		return fit
	}, t.unlisted)
}

// listArgRules follows checkArgRules.
func (t *Tool) listArgRules(key string) {
	for i, r := range t.BlockedArgs {
		reason := "blocked: " + cmp.Or(r.Message, "operation blocked by security policy")
		verdict := rule.Verdict{Effect: rule.Deny, Rule: item(key+".blocked_args", i), Reason: reason}
		t.args = append(t.args, rule.Rule[ArgRule]{Pattern: r, Verdict: verdict})
	}
	for i, r := range t.AskArgs {
		reason := cmp.Or(r.Message, "this command needs approval")
		verdict := rule.Verdict{Effect: rule.Ask, Rule: item(key+".ask_args", i), Reason: reason}
		t.args = append(t.args, rule.Rule[ArgRule]{Pattern: r, Verdict: verdict})
	}
	var message string
	for _, r := range t.AllowedArgs {
		message = cmp.Or(message, r.Message)
		t.args = append(t.args, rule.Rule[ArgRule]{Pattern: r})
	}
	if t.Mode == "allowlist" {
		reason := "blocked: " + cmp.Or(message, "operation not in allowlist")
		t.unlisted = rule.Verdict{Effect: rule.Deny, Rule: key + ".allowed_args", Reason: reason}
	}
}

func (t *Tool) checkArgRules(d *decoder, key string) {
	d.oneOf(key+".mode", t.Mode, "blocklist", "allowlist")
	if t.Mode == "allowlist" && len(t.AllowedArgs) == 0 {
		d.fail(key+".mode", "allowlist has no rules; add allowed_args")
	} else if t.Mode != "allowlist" && len(t.AllowedArgs) > 0 {
		d.fail(key+".allowed_args", "would be ignored; add `mode: allowlist`")
	}
	for i := range t.BlockedArgs {
		t.BlockedArgs[i].check(d, item(key+".blocked_args", i), "arg", "command")
	}
	for i := range t.AskArgs {
		t.AskArgs[i].check(d, item(key+".ask_args", i), "arg", "command", "argv")
	}
	for i := range t.AllowedArgs {
		r := &t.AllowedArgs[i]
		key := item(key+".allowed_args", i)
		r.check(d, key, "arg", "command", "argv")
		r.Match = cmp.Or(r.Match, "arg") // trying both ways would widen an allow rule
		if r.Pattern.Regexp != nil {
			r.warnIfWide(d, key)
		}
	}
}

func (r *ArgRule) check(d *decoder, key string, modes ...string) {
	if r.Argv != nil {
		r.Match = cmp.Or(r.Match, "argv")
	}
	d.oneOf(key+".match", r.Match, modes...)
	switch hasPattern := r.Pattern.Regexp != nil && r.Pattern.String() != ""; {
	case r.Match == "argv" && (r.Argv == nil || hasPattern), r.Match != "argv" && r.Argv != nil:
		d.fail(key, "`match: argv` takes an argv list and no pattern; use one or the other")
	case r.Match != "argv" && !hasPattern:
		d.fail(key, "has no pattern; add one")
	}
	for i, p := range r.Argv {
		whole, err := regexp.Compile(`^(?:` + p.String() + `)$`)
		r.Argv[i].Regexp = whole
		if err != nil {
			d.fail(item(key+".argv", i), "%v; close each \\Q with \\E", err)
		}
	}
}

func (r *ArgRule) warnIfWide(d *decoder, key string) {
	re, _ := syntax.Parse(r.Pattern.String(), syntax.Perl)
	switch {
	case r.Match == "arg":
		d.warn(key, "admits any command that has one matching argument, anywhere; use `match: argv`")
	case !anchored(re, syntax.OpBeginText):
		d.warn(key,
			"admits any command that holds this text, anywhere; start each alternative with ^, or use `match: argv`")
	case !anchored(re, syntax.OpEndText):
		d.warn(key, "admits any further text and arguments; end it with $, or use `match: argv`")
	}
}

// anchored reports whether every match of re touches one end of the text.
func anchored(re *syntax.Regexp, end syntax.Op) bool {
	switch {
	case re.Op == syntax.OpAlternate:
		return !slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return !anchored(sub, end) })
	case re.Op == syntax.OpCapture, re.Op == syntax.OpConcat && end == syntax.OpBeginText:
		return anchored(re.Sub[0], end)
	case re.Op == syntax.OpConcat:
		return anchored(re.Sub[len(re.Sub)-1], end)
	}
	return re.Op == end
}
