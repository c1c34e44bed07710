package shell

import (
	"path"
	"slices"
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/gate/paths"
	"clawagent/agent/gate/words"
	"clawagent/sandbox/guard"

	"mvdan.cc/sh/v3/syntax"
)

const (
	shells       words.List = "sh bash dash zsh ksh mksh ash fish csh tcsh rbash yash"
	interpreters words.List = "python pypy node nodejs deno bun tsx ts-node ruby perl php lua luajit Rscript julia tclsh pwsh powershell osascript expect"
	stdin        words.List = "- /dev/stdin /dev/fd/0 /proc/self/fd/0"
)

func (r *Reader) runsForeign(code string) {
	if strings.Contains(code, fetched) {
		r.add(gate.ExecEncoded,
			"runs code fetched from the network; install it with a package manager, or ask the user to run it")
	} else {
		r.add(gate.ExecEncoded, "runs code that is decoded at run time; write the command out plainly")
	}
}

// script follows text that a shell runs.
func (r *Reader) script(code, in string) string {
	r.bytes += len(code)
	if r.spent() {
		return computed
	} else if foreign(code) {
		r.runsForeign(code)
		return derived(code)
	}
	file, err := parse(code)
	if err != nil {
		r.add(gate.Unparsed, "hands a shell text that cannot be read (%v); write the command out plainly", err)
		r.lines(code, in)
		return computed
	}
	return r.file(file, in)
}

// maybe follows text that may not be meant for a shell.
func (r *Reader) maybe(code, in string) {
	if r.spent() {
		return
	}
	defer func(outer bool) { r.lenient = outer }(r.lenient)
	r.lenient = true
	r.subshell(func() string { return r.script(code, in) })
}

// lines follows the lines that parse, since a shell runs those before a mistake.
func (r *Reader) lines(code, in string) {
	for line := range strings.Lines(code) {
		r.steps++
		if r.spent() {
			return
		} else if file, err := parse(line); err == nil {
			r.file(file, in)
		}
	}
}

// runFile follows a file that is run. One that the command did not write
// itself is looked into as far as it can be read.
func (r *Reader) runFile(name string, args []string, in string, isShell bool) string {
	if stdin.Has(name) {
		return r.script(in, "")
	}
	code, written := r.source(name)
	first, _, _ := strings.Cut(code, "\n")
	switch {
	case foreign(code):
		r.runsForeign(code)
		return derived(code)
	case code == "", strings.Contains(code, "\x00"), !isShell && known(code) == "":
		return computed
	case !isShell && strings.HasPrefix(first, "#!") && !strings.Contains(first, "sh"):
		return computed
	}
	follow := func() string {
		if len(args) > 0 || !isShell {
			r.setArgs(args)
		}
		r.vars.set["0"], r.vars.set["BASH_SOURCE"] = text(name), text(name)
		return r.script(code, in)
	}
	if written && isShell {
		return follow()
	}
	defer func(outer bool, steps, bytes int) {
		// Outside a file, running out is a refusal. A long script must not be one.
		r.lenient = outer
		if r.spent() && !outer && r.overruns < 2 {
			r.steps = steps
			r.bytes = bytes
			r.overruns++
		}
	}(r.lenient, r.steps, r.bytes)
	r.lenient = true
	r.subshell(follow)
	return computed
}

// source returns the text of a file that is run, and whether this call wrote it.
func (r *Reader) source(name string) (code string, written bool) {
	if isSocket(name) || strings.Contains(name, "://") {
		return r.contact(name, false), true
	}
	real := r.resolve(name)
	_, written = r.files[real]
	// Not for a script on disk: build wrappers fetch their tools this way, and the agent cannot split them.
	if !written && !r.lenient && r.arrives(real) {
		r.add(gate.ExecEncoded,
			"runs %s unseen, straight from a clone or download; fetch it, read it, and run it in another call",
			r.Map.Short(real))
	}
	return r.content(real), written
}

// arrives reports whether a file would come with a clone or archive that this call fetches, and not from building it.
func (r *Reader) arrives(real string) bool {
	return slices.ContainsFunc(r.filled, func(dir string) bool {
		return guard.Within(real, dir) && !rebuilt.HasAny(strings.Split(real[len(dir):], "/"))
	}) && !r.Map.Exists(real)
}

// programFiles returns the files that a build tool or runtime takes for its program.
func programFiles(c command) []string {
	switch {
	case c.name == "make", c.name == "gmake":
		const file = "-f --file --makefile"
		if named := split(c.name, c.args, file).values(file); named != nil {
			return named
		}
		return []string{"Makefile"}
	case c.name == "java":
		return split(c.name, c.args, "-jar").values("-jar")
	case c.name == "go" && c.operand(0) == "run" && strings.HasSuffix(c.operand(1), ".go"):
		return c.operands[1:2]
	}
	return nil
}

// runsFiles checks where programs come from, in languages that are not followed.
func (r *Reader) runsFiles(names []string, in string) {
	for _, name := range names {
		code := in
		if !stdin.Has(name) {
			code = r.marksOf(name)
		}
		if foreign(code) {
			r.runsForeign(code)
		}
	}
}

// interpreter follows shells and the interpreters of other languages.
func (r *Reader) interpreter(name string, args []string, in string) (string, bool) {
	if shells.Has(name) {
		return r.subshell(func() string { return r.shell(leading(name, args, "-o -O --rcfile --init-file"), in) }), true
	}
	name = strings.TrimRight(name, "0123456789.")
	if !interpreters.Has(name) {
		return "", false
	}
	inline := words.List("-e -E --eval --print -Command -command")
	switch name {
	case "python", "pypy", "pwsh", "powershell", "expect":
		inline += " -c"
	case "php":
		inline = "-r"
	case "node", "nodejs", "bun":
		inline += " -p -pe"
	}
	c := leading(name, args, inline+" -m -W -X -I -M --require --import --loader -EncodedCommand -enc")
	if name == "deno" || name == "bun" {
		switch {
		case c.operand(0) == "eval":
			return r.code(strings.Join(c.from(1), "\n"), in), true
		case c.operand(0) == "run":
			c = leading(name, c.from(1), "")
		case !c.has(inline) && !strings.Contains(c.operand(0), ".") && c.operand(0) != "-":
			return "", false
		}
	}
	switch code := strings.Join(c.values(inline), "\n"); {
	case c.has("-EncodedCommand -enc"):
		r.runsForeign(decoded)
	case c.has("-m"):
		for i, arg := range args {
			if module := c.values("-m")[0]; arg == module || arg == "-m"+module {
				return r.run(append([]string{module}, args[i+1:]...), in), true
			}
		}
	case c.has(inline):
		for _, file := range c.operands {
			if c.has("-i") && (name == "perl" || name == "ruby") {
				r.write(file, computed, true)
				continue
			}
			r.touch(file, paths.Name)
			if !strings.Contains(file, " ") {
				in += r.marksOf(file)
			}
		}
		return r.code(code, in), true
	case c.has("--version -V -v --help --check"):
	case len(c.operands) == 0, stdin.Has(c.operand(0)):
		return r.code(in, ""), true
	default:
		if code, written := r.source(c.operand(0)); written || foreign(code) {
			r.code(code, in)
		}
		return r.other(path.Base(c.operand(0)), c.from(1), in), true
	}
	return computed, true
}

func (r *Reader) shell(c command, in string) string {
	r.funcs = map[string]*syntax.Stmt{}
	for strings.HasPrefix(c.operand(0), "+") { // as in +x
		rest := leading(c.name, c.from(1), "-o -O")
		c.options = append(c.options, rest.options...)
		c.operands = rest.operands
	}
	for _, file := range c.values("--rcfile --init-file") {
		r.runFile(file, nil, "", true)
	}
	switch {
	case c.has("--version --help"), c.has("-n") && !c.has("-i"):
		return computed
	case c.has("-c --command"):
		r.setArgs(c.from(2))
		if len(c.operands) > 1 {
			r.vars.set["0"] = text(c.operand(1))
		}
		return r.script(c.operand(0), in)
	case c.has("-i") && len(c.operands) == 0 && unknown(in):
		r.runsForeign(fetched) // as from a named pipe that a connection feeds
		return computed
	case c.has("-s"), len(c.operands) == 0:
		r.setArgs(c.operands)
		return r.script(in, "")
	}
	r.setArgs(nil)
	return r.runFile(c.operand(0), c.from(1), in, true)
}
