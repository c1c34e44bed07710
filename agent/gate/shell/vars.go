package shell

import (
	"io"
	"maps"
	"path"
	"strconv"
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/gate/paths"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// variables is an environment in which every name has a value, if only a mark.
type variables struct{ set map[string]expand.Variable }

func text(s string) expand.Variable { return expand.Variable{Set: true, Kind: expand.String, Str: s} }

func list(items []string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, items...)}
}

func newVariables(m *paths.Map) *variables {
	return &variables{map[string]expand.Variable{
		"HOME": text(
			m.Home,
		), "USER": text(path.Base(m.Home)), "IFS": text(" \t\n"), "SHELL": text("/bin/sh"), "BASH": text("/bin/bash"), "0": text("/bin/sh"), "TMPDIR": text("/tmp"),
		"XDG_CONFIG_HOME": text(
			m.Home + "/.config",
		), "XDG_DATA_HOME": text(m.Home + "/.local/share"), "XDG_STATE_HOME": text(m.Home + "/.local/state"),
		"XDG_CACHE_HOME": text(
			m.Home + "/.cache",
		), "CLAWAGENT_CONFIG": text(m.Home + "/.config/clawagent/config.yaml"), "HOME " + path.Base(m.Home): text(m.Home),
		"CODEX_HOME": text(
			m.Home + "/.codex",
		), "CLAUDE_CONFIG_DIR": text(m.Home + "/.claude"), "CLAUDE_PROJECT_DIR": text(m.Workspace),
	}}
}

func (v *variables) Get(name string) expand.Variable {
	if value, ok := v.set[name]; ok {
		return value
	} else if user, ok := strings.CutPrefix(name, "HOME "); ok {
		return text("/home/" + user)
	}
	return text(inherited)
}

func (v *variables) Each(func(string, expand.Variable) bool) {}

func (v *variables) Set(name string, value expand.Variable) error {
	v.set[name] = value
	return nil
}

// subshell runs read in a copy of the shell's state.
func (r *Reader) subshell(read func() string) string {
	outer := r.scope
	defer func() { r.scope = outer }()
	r.bytes += 16 * len(outer.vars.set)
	r.vars = &variables{maps.Clone(outer.vars.set)}
	return read()
}

func (r *Reader) setArgs(args []string) {
	r.vars.set["@"], r.vars.set["*"], r.vars.set["#"] = list(args), list(args), text(strconv.Itoa(len(args)))
	for i := range 9 {
		r.vars.set[strconv.Itoa(i+1)] = (expand.Variable{})
		if i < len(args) {
			r.vars.set[strconv.Itoa(i+1)] = text(args[i])
		}
	}
}

// assign sets a variable. Some hold commands, or git settings, for the programs that follow.
func (r *Reader) assign(name, value string) {
	r.vars.set[name] = text(value)
	switch {
	case commandVariables.Has(name):
		r.maybe(value, "")
	case name == "BASH_ENV", name == "LD_PRELOAD":
		r.runFile(value, nil, "", false)
	case strings.HasPrefix(name, "GIT_CONFIG_KEY_") && runsPrograms(value, computed):
		r.add(gate.GitExec, "sets git's %s, which names a program to run; leave that to the user", value)
	}
}

func (r *Reader) assignment(a *syntax.Assign, in string) {
	if a.Name == nil || a.Naked {
		r.fields(in, a.Value)
		return
	}
	if a.Array != nil {
		var items []string
		for _, element := range a.Array.Elems {
			items = append(items, r.fields(in, element.Value)...)
		}
		if a.Append {
			items = append(items, r.vars.Get(a.Name.Value).List...)
		}
		r.bytes += 16 * len(items)
		r.vars.set[a.Name.Value] = list(items)
		return
	}
	value := r.expand(in, a.Value, expand.Literal)
	if a.Append {
		value = r.vars.Get(a.Name.Value).String() + value
		r.bytes += len(value)
	}
	r.assign(a.Name.Value, value)
}

// expander prepares to expand a word. It follows every substitution in it first,
// also those in a branch that this expansion would skip.
func (r *Reader) expander(in string, word *syntax.Word) *expand.Config {
	outputs := map[syntax.Node]string{}
	syntax.Walk(word, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.CmdSubst:
			outputs[n] = r.subshell(func() string { return r.stmts(n.Stmts, in) })
			if len(n.Stmts) == 1 && n.Stmts[0].Cmd == nil && len(n.Stmts[0].Redirs) == 1 { // $(<file)
				outputs[n] = r.read(r.expand(in, n.Stmts[0].Redirs[0].Word, expand.Literal))
			}
			return false
		case *syntax.ProcSubst:
			name := "/dev/fd/" + strconv.Itoa(100+len(r.files))
			r.files[name] = ""
			outputs[n] = name
			if n.Op == syntax.CmdOut {
				in = derived(in, r.piped)
			}
			r.files[name] = r.subshell(func() string { return r.stmts(n.Stmts, in) })
			return false
		case *syntax.ParamExp:
			if n.Param != nil && n.Exp != nil && n.Exp.Op >= syntax.DefaultUnset && n.Exp.Op <= syntax.DefaultUnsetOrNull {
				if _, set := r.vars.set[n.Param.Value]; !set { // its default is the one value that we know
					r.vars.set[n.Param.Value] = expand.Variable{}
				}
			}
		}
		return true
	})
	r.vars.set["PWD"] = text(r.dir)
	return &expand.Config{
		Env:       r.vars,
		CmdSubst:  func(w io.Writer, n *syntax.CmdSubst) error { _, err := io.WriteString(w, outputs[n]); return err },
		ProcSubst: func(n *syntax.ProcSubst) (string, error) { return outputs[n], nil },
	}
}

func (r *Reader) expand(in string, word *syntax.Word, how func(*expand.Config, *syntax.Word) (string, error)) string {
	if word == nil || r.spent() {
		return ""
	}
	value, err := how(r.expander(in, word), word)
	r.bytes += len(value)
	if err != nil {
		return r.failed(err)
	}
	return value
}

// fields expands words into arguments. Wildcards stay, until an argument is used as a path.
func (r *Reader) fields(in string, words ...*syntax.Word) (args []string) {
	for _, word := range words {
		if word == nil || r.spent() {
			continue
		} else if plain := word.Lit(); plain != "" && !strings.ContainsAny(plain, `\~{`) {
			args = append(args, plain)
			r.bytes = r.bytes + len(plain) + 16
			continue
		}
		for field, err := range expand.FieldsSeq(r.expander(in, word), word) {
			if err != nil {
				field = r.failed(err)
			}
			args = append(args, field)
			r.bytes = r.bytes + len(field) + 1024
			if r.spent() {
				break
			}
		}
	}
	return args
}

// failed stands in for an expansion that went wrong, as sums of marks do. It may have cost much.
func (r *Reader) failed(err error) string {
	r.steps += 20
	if strings.Contains(err.Error(), "too ") || strings.Contains(err.Error(), "exceed") {
		r.bytes += maxBytes / 2
	}
	return computed
}
