package shell

import (
	"path"
	"slices"
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/gate/paths"
	"clawagent/agent/gate/words"

	"mvdan.cc/sh/v3/expand"
)

// run follows one program with its arguments.
func (r *Reader) run(args []string, in string) string {
	r.steps++
	if len(args) == 0 || r.spent() {
		return ""
	}
	defer func(outer string) { r.subject = outer }(r.subject)
	r.subject = show(strings.Join(args, " "))
	r.bytes += len(r.subject) + len(in)
	defer func(subject string, before int) {
		if !slices.ContainsFunc(r.Findings[before:], func(f gate.Finding) bool { return f.Subject == subject }) {
			r.Findings = append(r.Findings, gate.Finding{Subject: subject})
		}
	}(r.subject, len(r.Findings))

	program, args := args[0], args[1:]
	if strings.ContainsAny(program, "*?[") && strings.Contains(program, "/") {
		matches := r.glob(program)
		program = matches[len(matches)-1]
		if len(matches) != 2 && strings.HasSuffix(path.Dir(program), "bin") {
			r.add(gate.Unparsed, "names its program with a wildcard; spell it out")
		}
	}
	name := path.Base(program)
	switch {
	case foreign(name):
		r.runsForeign(name)
	case strings.Contains(name, computed), known(name) == "" && len(args) == 0:
		r.add(gate.Unparsed, "runs a program whose name is only known at run time; spell it out")
	case known(name) == "": // it may be empty, or a wrapper such as $SUDO
		return r.run(args, in) + r.other(name, args, in)
	case strings.Contains(program, "/"):
		r.runFile(program, args, in, false)
	case r.noted(programNote + name):
		r.runsForeign(fetched)
	}
	name = strings.TrimSuffix(known(name), ".exe")
	for _, family := range []func(string, []string, string) (string, bool){
		r.builtin, r.wrapper, r.interpreter, r.filter, r.fileTool, r.archiver, r.git, r.network, r.packages,
	} {
		if out, ok := family(name, args, in); ok {
			return out
		}
	}
	return r.other(name, args, in)
}

func (r *Reader) builtin(name string, args []string, in string) (string, bool) {
	switch c := leading(name, args, ""); name {
	case ":", "true", "false", "test", "[", "exit", "return", "unset", "sleep", "wait", "popd", "man", "help":
	case "cd", "pushd":
		if to := c.operand(0); to == "" {
			r.dir = r.Map.Home
		} else if to == "-" {
			r.dir = r.Map.Abs(r.dir, r.vars.Get("OLDPWD").Str)
		} else {
			r.vars.set["OLDPWD"], r.dir = text(r.dir), r.resolve(to)
		}
	case "pwd":
		return r.dir + "\n", true
	case "echo":
		for len(args) > 0 && words.List("-n -e -E -ne -en").Has(args[0]) {
			args = args[1:]
		}
		if c.has("-e") {
			return printf("%b\n", []string{strings.Join(args, " ")}), true
		}
		return strings.Join(args, " ") + "\n", true
	case "printf":
		c = leading(name, args, "-v")
		out := printf(c.operand(0), c.from(1))
		for _, variable := range c.values("-v") {
			r.assign(variable, out)
		}
		return out, true
	case "read", "mapfile", "readarray":
		for _, variable := range split(name, args, "-p -d -n -t -u").operands {
			if line := strings.TrimSpace(in); line != "" && !strings.ContainsAny(line, " \n") {
				r.assign(variable, line)
			} else {
				r.assign(variable, derived(in))
			}
		}
	case "shift":
		all := r.vars.Get("@").List
		r.setArgs(all[min(1, len(all)):])
	case "eval":
		return r.script(strings.Join(args, " "), in), true
	case "source", ".":
		return r.runFile(c.operand(0), c.from(1), in, true), true
	case "trap":
		r.maybe(c.operand(0), "")
	case "alias":
		for _, definition := range args {
			if alias, value, ok := strings.Cut(definition, "="); ok {
				if f, err := parse("{ " + value + ` "$@"; }`); err == nil && len(f.Stmts) == 1 {
					r.funcs[alias] = f.Stmts[0]
				}
				r.maybe(value, "")
			}
		}
	case "which", "type", "whereis":
		return inherited + "/" + c.operand(0) + "\n", true
	case "dirname":
		return path.Dir(c.operand(0)) + "\n", true
	case "basename":
		return path.Base(c.operand(0)) + "\n", true
	case "realpath", "readlink":
		return r.resolve(c.operand(0)) + "\n", true
	case "mktemp":
		return "/tmp/tmp." + strings.Repeat("X", 1+r.steps%64) + "\n", true
	case "printenv", "set":
		if len(c.operands) == 0 && !c.has("-e -u -x -a") {
			return computed + secret, true
		}
		if name == "printenv" {
			return inherited, true
		}
	default:
		return "", false
	}
	return "", true
}

func printf(format string, args []string) string {
	var out strings.Builder
	for {
		s, used, err := expand.Format(nil, format, args)
		if err != nil || out.Len()+len(s) > maxScript {
			return derived(append(args, format)...)
		}
		out.WriteString(s)
		if used == 0 || used >= len(args) {
			return out.String()
		}
		args = args[used:]
	}
}

// other follows a program that belongs to no family.
func (r *Reader) other(name string, args []string, in string) string {
	c := split(name, args, "-o")
	given := []string{in, r.administer(c, in)}
	r.selfService(c)
	r.runsFiles(programFiles(c), in)
	for i, arg := range args {
		// Whatever starts it, a shell with -c runs its argument.
		if shells.Has(path.Base(arg)) && i+2 < len(args) && strings.HasPrefix(args[i+1], "-") &&
			strings.HasSuffix(args[i+1], "c") {
			return r.nested(func() string { return r.run(args[i:], in) })
		}
		if _, value, ok := strings.Cut(arg, "="); ok {
			arg = value
		}
		given = append(given, arg)
		if strings.ContainsAny(arg, "/.") && !strings.ContainsAny(arg, " \n") {
			r.touch(arg, paths.Name)
			given = append(given, r.marksOf(arg))
		}
	}
	out := derived(given...)
	r.absorbed = append(r.absorbed, in)
	if words.List("pgrep pidof ps systemctl").Has(name) && namesUs(c.operands) || name == "clawagent" {
		out += daemon
	}
	for _, file := range c.values("-o --output --out --outfile --output-file --out-file --log-file") {
		r.write(file, out, false)
	}
	if name == "ssh-agent" || name == "dircolors" || name == "dbus-launch" ||
		c.says("init env hook shellenv activate completion completions export docker-env shell.bash shell") ||
		c.has("--bash --zsh") {
		return ":" + strings.TrimPrefix(out, computed) + "\n" // settings for eval
	}
	return out
}
