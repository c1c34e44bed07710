package shell

import (
	"path"
	"slices"
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/gate/paths"
	"clawagent/agent/gate/words"
	"clawagent/sandbox/guard"
)

const editors words.List = "vi vim nvim nano emacs ed ex pico micro sponge tee touch truncate dos2unix unix2dos sudoedit"

func (r *Reader) removeAll(names []string, recursive bool) {
	for _, name := range names {
		r.remove(name, recursive)
	}
}

// fileTool follows programs that change files.
func (r *Reader) fileTool(name string, args []string, in string) (string, bool) {
	switch c := split(name, args, ""); {
	case words.List("rm rmdir unlink shred trash trash-put rimraf srm").Has(name):
		r.removeAll(c.operands,
			name == "rimraf" || name == "shred" || c.has("-r -R --recursive --recursiv --recurs --recur --rec --r"))
	case editors.Has(name):
		for _, file := range split(name, args, "-s -c -d -r -t").operands {
			r.write(file, in, c.has("-a --append") || name != "tee" && name != "sponge")
		}
		if name == "ed" || name == "ex" { // where -s takes no value
			r.change(c.operand(0), paths.Write, Change{New: in})
		}
		return in, true
	case words.List("cp mv ln install rsync scp").Has(name):
		r.copy(split(name, args, copyOptions(name)))
	case words.List("chmod chown chgrp chattr setfacl").Has(name):
		for _, file := range c.operands {
			r.change(file, paths.Write, Change{})
			r.touch(file, paths.Remove) // a folder's mode can lock away all that is in it
			if real := r.resolve(file); c.has("-R --recursive") &&
				(guard.Within(r.Map.Home, real) || strings.Count(real, "/") == 1 && real != "/tmp" && !guard.Within(real, r.Map.Workspace)) {
				r.add(gate.Destructive, "changes the owner or mode of all of %s", r.Map.Short(real))
			}
		}
	case name == "mkdir":
	case name == "dd":
		for _, arg := range args {
			if file, ok := strings.CutPrefix(arg, "if="); ok {
				in = r.read(file)
			}
		}
		for _, arg := range args {
			if file, ok := strings.CutPrefix(arg, "of="); ok {
				r.write(file, in, false)
			}
		}
		return in, true
	case name == "patch", name == "apply_patch", name == "applypatch":
		c = split(name, args, "-p -i -d -o --input")
		for _, file := range c.values("-i --input") {
			in = r.read(file)
		}
		r.patch(in)
		if name == "patch" {
			r.change(c.operand(0), paths.Write, Change{})
		} else {
			r.patch(c.operand(0))
		}
	case name == "openssl", name == "gpg":
		c = split(name, args, "-in -out -o --output")
		if c.operand(0) == "s_client" {
			return r.exchange([]string{command{operands: args}.operand(slices.Index(args, "-connect") + 1)}, in,
				false), true
		}
		for _, file := range c.values("-in") {
			in += r.read(file)
		}
		in = derived(in)
		if slices.Contains(args, "-d") || c.has("--decrypt") {
			in += decoded
		} else if c.has("--export-secret-keys") {
			in += secret
		}
		for _, file := range c.values("-out -o --output") {
			r.write(file, in, false)
		}
		return in, true
	default:
		return "", false
	}
	return "", true
}

func copyOptions(name string) words.List {
	switch name {
	case "rsync":
		return "-e -f --rsh --exclude --include --filter --exclude-from"
	case "scp":
		return "-i -P -o -F -J -l"
	}
	return "-t -m -o -g -S --target-directory"
}

func (r *Reader) copy(c command) {
	sources := c.operands
	target := strings.Join(c.values("-t --target-directory"), "")
	if target == "" && len(sources) > 1 {
		sources, target = sources[:len(sources)-1], sources[len(sources)-1]
	}
	isRemote := func(name string) bool {
		host, _, ok := strings.Cut(name, ":")
		return ok && (c.name == "rsync" || c.name == "scp") && !strings.Contains(host, "/")
	}
	if c.name == "rsync" && c.has("-n --dry-run") {
		return
	} else if c.name == "rsync" && slices.ContainsFunc(c.options, func(o option) bool { return strings.HasPrefix(o.name, "--del") }) {
		if _, dir, _ := strings.Cut(target, ":"); !isRemote(target) {
			r.remove(target, true)
		} else if strings.Trim(dir, "~/.") == "" {
			r.add(gate.Destructive, "mirrors onto all of %s, deleting what is there", target)
		}
	}
	for _, source := range sources {
		var data string
		remote := isRemote(source)
		if remote {
			data = r.contact(source, false)
		} else {
			data = r.read(source)
		}
		if !remote && c.name == "mv" {
			r.change(source, paths.Remove, Change{})
			if real := r.resolve(source); guard.Within(r.Map.Home, real) || target == "/dev/null" {
				r.add(gate.Destructive, "moves away all of %s", r.Map.Short(real))
			}
		} else if !remote && c.name == "ln" { // a link is a way to write to its target under another name
			r.change(source, paths.Write, Change{})
		}
		if isRemote(target) {
			r.exchange([]string{target}, data, true)
		} else {
			r.put(c, source, target, data)
		}
	}
}

// put notes a copy whose target is the new name, or the folder for it.
func (r *Reader) put(c command, source, target, data string) {
	if _, err := r.Map.List(r.resolve(target)); err != nil && !strings.HasSuffix(target, "/") && !c.has("-t") ||
		c.has("-T") {
		r.write(target, data, false)
	}
	if target != "" && !r.isFile(target) {
		r.copyInto(source, target, data)
	}
}

func (r *Reader) isFile(name string) bool {
	_, err := r.Map.List(r.resolve(name))
	return err != nil && r.Map.Exists(r.resolve(name))
}

// copyInto notes what a copy puts in a folder. A folder brings its entries, such as hooks for a .git.
func (r *Reader) copyInto(source, dir, data string) {
	for _, match := range r.glob(source) {
		to := dir + "/" + path.Base(match)
		r.write(to, data, false)
		data = derived(data)
		entries, _ := r.Map.List(r.Map.Real(match))
		for _, entry := range entries[:min(len(entries), maxLoop)] {
			if entry.Name()[0] == '.' || entry.Name() == "hooks" {
				r.change(to+"/"+entry.Name(), paths.Write, Change{})
			}
		}
	}
}
