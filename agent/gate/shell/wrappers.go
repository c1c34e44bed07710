package shell

import (
	"slices"
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/gate/call"
	"clawagent/agent/gate/words"
)

// commandVariables hold commands that programs run.
const commandVariables words.List = "PROMPT_COMMAND GIT_SSH_COMMAND GIT_PAGER GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_EXTERNAL_DIFF GIT_ASKPASS PAGER EDITOR VISUAL LESSOPEN"

// wrapperSyntax returns a wrapper's options with values, and how many operands come before its command.
func wrapperSyntax(name string) (valued words.List, skip int, ok bool) {
	switch name {
	case "command",
		"builtin",
		"nohup",
		"setsid",
		"busybox",
		"toybox",
		"unbuffer",
		"chronic",
		"caffeinate",
		"fakeroot",
		"proxychains",
		"proxychains4",
		"torsocks",
		"noglob",
		"dbus-run-session":
		return "", 0, true
	case "sudo", "doas", "pkexec", "run0":
		return "-u -g -h -p -C -D -R -T -U --user --group --chdir", 0, true
	case "env", "cross-env":
		return "-u -C -S --unset --chdir --split-string", 0, true
	case "exec", "nice", "ionice", "stdbuf":
		return "-a -n -c -i -o -e --adjustment", 0, true
	case "time",
		"strace",
		"ltrace",
		"valgrind",
		"xvfb-run",
		"unshare",
		"nsenter",
		"setpriv",
		"prlimit",
		"firejail",
		"sshpass",
		"systemd-run",
		"dotenv":
		return "-o -e -p -s -t -u -E --unit", 0, true
	case "claw-run":
		return "--profile --name --ttl --tool --route --workspace --pass-env --keep-fd --sandbox", 0, true
	case "timeout", "flock", "taskset", "chrt", "chroot", "gosu":
		return "-s -k -w -E --signal --kill-after --timeout", 1, true
	}
	return "", 0, false
}

// wrapper follows programs that run their arguments.
func (r *Reader) wrapper(name string, args []string, in string) (string, bool) {
	if valued, skip, ok := wrapperSyntax(name); ok {
		return r.subshell(func() string { return r.wrapped(leading(name, args, valued), skip, in) }), true
	}
	switch name {
	case "xargs", "parallel":
		return r.xargs(
			leading(name, args, "-I -n -P -d -L -s -E -a -j --max-args --max-procs --delimiter --arg-file --jobs"),
			in), true
	case "find":
		return r.find(args), true
	case "watch":
		return r.script(strings.Join(leading(name, args, "-n --interval").operands, " "), in), true
	case "su", "runuser", "script", "sg", "nix-shell":
		c := split(name, args, "-c --command --run")
		if scripts := c.values("-c --command --run"); len(scripts) > 0 || name != "su" {
			return r.subshell(func() string { return r.script(strings.Join(scripts, "\n"), in) }), true
		}
		return r.script(in, ""), true
	case "tmux", "screen", "concurrently", "hyperfine", "entr":
		for _, arg := range args {
			r.maybe(arg, "")
		}
		return computed, true
	case "claw-shim":
		if len(args) > 1 && args[0] == "exec" {
			return r.run(args[1:], in), true
		}
	case "uv",
		"poetry",
		"pipenv",
		"pdm",
		"hatch",
		"rye",
		"conda",
		"mamba",
		"micromamba",
		"pixi",
		"bundle",
		"pnpm",
		"yarn",
		"mise",
		"asdf",
		"rbenv",
		"pyenv":
		if len(args) > 1 && (args[0] == "exec" || args[0] == "run" && name != "pnpm" && name != "yarn") {
			c := leading(name, args[1:],
				"-n -p --name --with --python --project --extra --group --env-file --directory")
			if first := c.operand(0); first == "-" || strings.HasSuffix(first, ".py") {
				c.operands = append([]string{"python"}, c.operands...)
			}
			return r.run(c.operands, in), true
		}
	}
	return "", false
}

func (r *Reader) wrapped(c command, skip int, in string) string {
	rest := c.from(skip)
	if c.name == "command" && c.has("-v -V") {
		return inherited + "/" + c.operand(0) + "\n"
	}
	if c.name == "systemd-run" {
		r.add(gate.Persistence, "starts a unit, which outlives the session")
	}
	for len(rest) > 0 && (rest[0] == "-" || strings.Contains(rest[0], "=")) {
		variable, value, _ := strings.Cut(rest[0], "=")
		r.assign(variable, value)
		rest = rest[1:]
	}
	for _, dir := range c.values("-C -D --chdir") {
		r.dir = r.resolve(dir)
	}
	switch lines := c.values("-S --split-string"); {
	case c.name == "env" && len(lines) > 0:
		return r.script(strings.Join(lines, " ")+" "+call.Quote(rest), in)
	case len(rest) > 1 && rest[0] == "-c":
		return r.script(rest[1], in)
	case len(rest) > 0:
		return r.run(rest, in)
	case c.name == "env":
		return computed + secret
	case c.name == "sudo" && c.has("-s -i"):
		return r.script(in, "")
	}
	return ""
}

func (r *Reader) xargs(c command, in string) string {
	for _, file := range c.values("-a --arg-file") {
		in = r.read(file)
	}
	template := c.operands
	if i := slices.Index(template, ":::"); i >= 0 {
		template, in = template[:i], strings.Join(template[i+1:], "\n")
	}
	run := func(args []string) string {
		if c.name == "parallel" {
			return r.script(strings.Join(args, " "), "")
		}
		return r.run(args, "")
	}
	hole := strings.Join(c.values("-I --replace"), "")
	if hole == "" &&
		(c.has("-i --replace") || c.name == "parallel" && strings.Contains(strings.Join(template, ""), "{}")) {
		hole = "{}"
	}
	items := strings.FieldsFunc(
		in,
		func(r rune) bool { return r == '\n' || r == 0 || r == ' ' && hole == "" && !c.has("-0 -d --null") },
	)
	if len(items) > maxLoop {
		items = append(items[:maxLoop:maxLoop], derived(in))
	}
	switch {
	case len(template) == 0 && c.name == "parallel":
		return r.script(in, "")
	case len(template) == 0:
		return in
	case hole == "" || len(items) == 0:
		return run(slices.Concat(template, items))
	}
	var out strings.Builder
	for _, item := range items {
		out.WriteString(run(r.fill(template, hole, item)))
	}
	return out.String()
}

func (r *Reader) fill(template []string, hole, item string) (args []string) {
	for _, arg := range template {
		r.bytes += len(arg) + strings.Count(arg, hole)*len(item)
		if r.spent() {
			return nil
		}
		args = append(args, strings.ReplaceAll(arg, hole, item))
	}
	return args
}

// find stands for what it would find with a wildcard, or with a mark if it picks by more than names.
func (r *Reader) find(args []string) string {
	args = slices.DeleteFunc(slices.Clone(args), words.List("-H -L -P").Has)
	end := slices.IndexFunc(append(args, "-"), func(arg string) bool { return strings.IndexAny(arg, "-(!") == 0 })
	roots := args[:end]
	tests := args[end:]
	name := "*"
	if len(roots) == 0 {
		roots = []string{"."}
	}
	for i, test := range tests[:max(len(tests)-1, 0)] {
		if i > 0 && (tests[i-1] == "-not" || tests[i-1] == "!") ||
			slices.Contains(tests[i:min(len(tests), i+3)], "-prune") &&
				!slices.Contains(tests[i:min(len(tests), i+4)], "-exec") {
			continue
		}
		if test == "-name" || test == "-iname" {
			name = tests[i+1]
			break
		} else if words.List("-path -ipath -regex -mtime -mmin -atime -newer -size -empty -xtype").Has(test) {
			name = computed
		}
	}
	var out strings.Builder
	for _, root := range roots {
		found := root + "/" + name
		out.WriteString(found + "\n")
		for i := 0; i < len(tests) && !r.spent(); i++ {
			r.bytes++
			switch tests[i] {
			case "-delete":
				r.remove(found, true)
			case "-fprint", "-fprintf", "-fls":
				r.write(command{operands: tests}.operand(i+1), computed, false)
			case "-exec", "-execdir", "-ok", "-okdir":
				start := i + 1
				for i < len(tests) && tests[i] != ";" && tests[i] != "+" {
					i++
				}
				out.WriteString(r.run(r.fill(tests[start:i], "{}", found), ""))
			}
		}
	}
	return out.String()
}
