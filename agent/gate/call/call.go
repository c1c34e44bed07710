// Package call reads a tool call, however its host spells it.
package call

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// MaxTargets is the most paths, addresses and commands that one call may name.
const MaxTargets = 64

// A Call is what a tool is asked to do. Every spelling of an argument adds to it.
type Call struct {
	Kind     Kind
	Changes  bool // its name says that it has side effects
	Wrecks   bool // and that they cannot be undone
	Commands []string
	Typed    []string // may be commands, or any other text
	Code     []string // in some other language
	Queries  []string
	Env      []string // NAME=value, for the commands
	Dirs     []string
	Reads    []string
	Edits    []Edit
	URLs     []string
	Text     string // all of its arguments
}

// Parse reads a call. An error means that the gate cannot tell what it would do.
func Parse(tool string, input []byte) (*Call, error) {
	c := &Call{Kind: kindOf(tool)}
	if c.Kind == Harmless {
		return c, nil
	} else if fold(tool) == "" {
		return c, fmt.Errorf("it names no tool")
	}
	c.Text = Text(input)
	all, _, err := fields(input)
	if len(all) == 1 && all[0].key == "" && isJSON(all[0].values[0]) { // Copilot sends its arguments as a string
		all, _, err = fields([]byte(all[0].values[0]))
	}
	if err != nil {
		return c, fmt.Errorf("its arguments are not usable JSON (%w)", err)
	}
	if c.Kind == Wrapper {
		c.Kind = Other
		if i := slices.IndexFunc(all, func(f field) bool { return f.depth == 1 && (f.key == "id" || f.key == "name") }); i >= 0 {
			tool = all[i].values[0]
			if kindOf(tool) != Wrapper && kindOf(tool) != Harmless {
				c.Kind = kindOf(tool)
			}
		}
	}
	name := verbs(tool)
	for _, f := range all {
		if f.key == "action" || f.key == "operation" || f.key == "method" {
			name = append(name, verbs(f.values[0])...)
		} else if c.Kind == Write && f.key == "command" && f.values[0] == "view" && len(all) == 2 {
			c.Kind = Read // an editor tool that only looks
		}
	}
	looks := len(name) > 0 && (looking.Has(name[0]) || looking.HasAny(name) && !changing.HasAny(name))
	c.Changes = changing.HasAny(name) && !looks
	c.Wrecks = wrecking.HasAny(name) && !looks
	c.read(all, c.Kind == Write || c.Kind == Other && !looks, removing.HasAny(name))
	return c, c.check()
}

func (c *Call) read(all []field, writes, removes bool) {
	var paths, added, removed, args []string
	for _, f := range all {
		text := strings.Join(f.values, "\n")
		isCommand := commandKeys.Has(f.key) || c.Kind == Shell && (f.key == "" || f.key == "input")
		if writes &&
			(c.Kind == Write && !newKeys.Has(f.key) && !oldKeys.Has(f.key) || f.key == "patch" || f.key == "diff" || strings.HasPrefix(text, "*** Begin Patch")) {
			c.Edits = append(c.Edits, Patch(text)...)
		}
		if f.list && (isCommand || f.key == "args") {
			text = Quote(f.values)
			if isCommand && strings.Contains(f.values[0], " ") {
				text = strings.Join(f.values, "\n")
			}
		}
		switch {
		case strings.TrimSpace(text) == "":
		case isCommand && c.Kind == Shell:
			c.Commands = append(c.Commands, text)
		case isCommand && c.Kind != Write, c.Kind == Keys && keysKeys.Has(f.key):
			c.Typed = append(c.Typed, text)
		case f.key == "args" && f.list:
			args = append(args, text)
		case dirKeys.Has(f.key) && c.Kind != Read:
			c.Dirs = append(c.Dirs, f.values...)
		case urlKeys.Has(f.key), c.Kind == Fetch && f.key == "":
			c.URLs = append(c.URLs, f.values...)
		case c.Kind == Fetch:
			c.URLs = append(
				c.URLs,
				slices.DeleteFunc(
					strings.Fields(text),
					func(word string) bool { return !strings.Contains(word, "://") },
				)...)
		case pathKeys.Has(f.key) && !strings.Contains(f.values[0], "\n"),
			dirKeys.Has(f.key),
			c.Kind == Read && f.key == "":
			paths = append(paths, f.values...)
		case codeKeys.Has(f.key):
			c.Code = append(c.Code, text)
		case sqlKeys.Has(f.key) && c.Kind == Other:
			c.Queries = append(c.Queries, text)
		case newKeys.Has(f.key):
			added = append(added, text)
		case oldKeys.Has(f.key):
			removed = append(removed, text)
		case c.Kind == Shell && f.depth > 1:
			c.Env = append(c.Env, f.name+"="+text)
		}
	}
	if len(args) > 0 {
		for _, commands := range [][]string{c.Commands, c.Typed} {
			for i := range commands[:min(len(commands), MaxTargets)] {
				commands[i] += " " + args[0]
			}
		}
	}
	edit := Edit{
		New:    strings.Join(added, "\n"),
		Old:    strings.Join(removed, "\n"),
		Whole:  len(removed) == 0,
		Remove: removes,
	}
	slices.Sort(paths)
	for _, edit.Path = range slices.Compact(paths) {
		edit.Path = strings.TrimPrefix(strings.TrimSpace(edit.Path), "file://")
		if writes {
			c.Edits = append(c.Edits, edit)
		}
		if !writes || c.Kind == Other { // an unknown tool may do either
			c.Reads = append(c.Reads, edit.Path)
		}
	}
}

func (c *Call) check() error {
	switch n := len(c.Commands) + len(c.Typed) + len(c.Code) + max(len(c.Reads), len(c.Edits)) + len(c.URLs); {
	case n > MaxTargets, len(c.Dirs) > 4:
		return fmt.Errorf("it has %d targets, and the limit is %d in 4 folders; split it", n+len(c.Dirs), MaxTargets)
	case len(c.Env) > 4*MaxTargets:
		return fmt.Errorf("it sets more than %d variables; set fewer", 4*MaxTargets)
	case c.Kind == Shell && len(c.Commands)+len(c.Code) == 0:
		return fmt.Errorf("it has no command; pass one as a string in `command`")
	case c.Kind == Write && len(c.Edits) == 0:
		return fmt.Errorf("it names no file; pass one as a string in `path`")
	case c.Kind == Fetch && len(c.URLs) == 0:
		return fmt.Errorf("it has no address; pass one as a string in `url`")
	case slices.ContainsFunc(c.Targets(), func(target string) bool { return strings.Contains(target, "\x00") }):
		return fmt.Errorf("a command or path holds a NUL byte; remove it")
	}
	return nil
}

// Targets lists the commands, paths and addresses.
func (c *Call) Targets() []string {
	targets := slices.Concat(c.Commands, c.Typed, c.URLs, c.Reads)
	for _, e := range c.Edits {
		targets = append(targets, e.Path)
	}
	return slices.Compact(targets)
}

// Summary says what a call of tool is about. It leaves out the text of files and messages.
func (c *Call) Summary(tool string) string {
	return cmp.Or(strings.TrimSpace(tool), "?") + strings.TrimSuffix(": "+strings.Join(c.Targets(), ", "), ": ")
}

// Quote joins arguments into a command line.
func Quote(args []string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// Repeats reports whether a tool's results only repeat the agent's or the user's own words.
func Repeats(tool string) bool { return kindOf(tool) == Harmless || kindOf(tool) == Write }
