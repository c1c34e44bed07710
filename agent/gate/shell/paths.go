package shell

import (
	"path"
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/gate/paths"
	"clawagent/agent/gate/words"
	"clawagent/sandbox/guard"
)

const (
	ownPrograms words.List = "clawagent claw-run claw-shim"
	// rebuilt names folders whose contents a program can make again.
	rebuilt words.List = ".cache cache caches Caches _cacache _npx .npm .pnpm-store node_modules __pycache__ .venv venv build dist target .next DerivedData .m2 .gradle tmp"
	// programNote, with a name after it, says that a download was put on PATH under that name.
	programNote = "program "
	maxMatches  = 256
)

// abs makes a path absolute, and charges for looking it up.
func (r *Reader) abs(name string) string {
	abs := r.Map.Abs(r.dir, name)
	r.steps++
	r.bytes += len(abs)
	if strings.Contains(abs, "/..") {
		r.steps += strings.Count(abs, "/") / 4
	}
	return abs
}

// resolve returns where a path leads.
func (r *Reader) resolve(name string) string {
	if r.spent() {
		return "/" + computed
	}
	return r.Map.Real(r.abs(name))
}

// glob returns a path made absolute, followed by what its wildcards match.
func (r *Reader) glob(name string) []string {
	abs := r.abs(name)
	if !strings.ContainsAny(name, "*?[") || r.remote || len(abs) > 1024 {
		return []string{abs}
	}
	matches := []string{""}
	for part := range strings.SplitSeq(abs[1:], "/") {
		var next []string
		for _, dir := range matches {
			if !strings.ContainsAny(part, "*?[") {
				next = append(next, dir+"/"+part)
				continue
			}
			r.listed++
			if r.listed > maxMatches {
				continue
			}
			entries, _ := r.Map.List(r.Map.Real(dir + "/"))
			for _, entry := range entries {
				if ok, _ := path.Match(strings.ReplaceAll(part, "[!", "[^"), entry.Name()); ok &&
					(entry.Name()[0] != '.' || part[0] == '.') {
					next = append(next, dir+"/"+entry.Name())
				}
			}
		}
		matches = next[:min(len(next), maxMatches)]
	}
	r.steps += len(matches) / 8
	return append([]string{abs}, matches...)
}

// touch notes an access to a path, and returns the names of each file that it stands for.
func (r *Reader) touch(name string, how paths.Access) (files [][]string) {
	if name == "" || r.spent() || r.remote {
		return nil
	}
	if how >= paths.Write && unknown(name) && ownPrograms.Has(path.Base(name)) {
		r.add(gate.Self, "changes the program %s; only the user may, in a terminal outside the session",
			path.Base(name))
	}
	for _, abs := range r.glob(name) {
		names := r.Map.Names(abs)
		for _, f := range r.Map.Classify(names, how) {
			f.Subject = r.subject
			f.Detail = show(f.Detail)
			r.Findings = append(r.Findings, f)
		}
		files = append(files, names)
	}
	return files
}

// recalled returns the marks of a file that an earlier call wrote.
func (r *Reader) recalled(real string) (out string) {
	for _, mark := range []string{fetched, decoded, secret} {
		if r.Recall(mark + real) {
			out += mark
		}
	}
	return out
}

func (r *Reader) content(real string) string {
	if text, ok := r.files[real]; ok || r.remote {
		return text
	} else if marks := r.recalled(real); marks != "" {
		return marks
	} else if r.loaded > maxBytes/8 {
		return ""
	}
	text := r.Map.Text(real)
	r.loaded += len(text)
	return text
}

// marksOf returns the marks of what is in a file, without reading it.
func (r *Reader) marksOf(name string) string {
	real := r.resolve(name)
	if paths.IsSecret(real) {
		return secret
	}
	return derived(r.files[real], r.recalled(real))
}

// read notes a read, and returns the text, or marks for it.
func (r *Reader) read(name string) string {
	if isSocket(name) {
		return r.contact(name, false)
	} else if name == "/dev/null" {
		return ""
	}
	var out strings.Builder
	for i, names := range r.touch(name, paths.Read) {
		if paths.IsSecret(names[0]) || paths.IsSecret(names[len(names)-1]) || guard.Within(r.Map.Home, names[0]) {
			out.WriteString(secret)
		} else if i < 8 {
			out.WriteString(r.content(names[0]))
		}
	}
	if out.Len() == 0 {
		return computed
	}
	return out.String()
}

func (r *Reader) change(name string, how paths.Access, c Change) (files [][]string) {
	files = r.touch(name, how)
	for _, c.Names = range files {
		c.Subject = r.subject
		c.Remove = how == paths.Remove
		r.Changes = append(r.Changes, c)
		r.bytes += len(c.New)
	}
	return files
}

// write notes that data goes to a file.
func (r *Reader) write(name, data string, appends bool) {
	if isSocket(name) {
		r.exchange([]string{name}, data, true)
		return
	} else if name == "/dev/null" || stdin.Has(name) {
		return
	} else if device, ok := strings.CutPrefix(path.Clean(name), "/dev/"); ok && words.List("sd hd vd xv nv mm ma di md lo").Has(device[:min(2, len(device))]) && device != "log" {
		r.add(gate.Destructive, "overwrites the disk %s", name)
	}
	for _, names := range r.change(name, paths.Write, Change{New: show(data), Whole: !appends}) {
		real := names[0]
		if !appends && paths.IsSecret(real) && !guard.Within(real, r.Map.Workspace) && r.Map.Exists(real) {
			r.add(gate.Destructive, "overwrites %s, which holds secrets", r.Map.Short(real))
		}
		if !appends {
			r.files[real] = ""
		}
		r.files[real] += data
		if path.Base(path.Dir(real)) == "bin" && foreign(data) {
			r.Notes = append(r.Notes, programNote+path.Base(real))
		}
		r.bytes += len(r.files[real]) / 8
		for _, mark := range []string{fetched, decoded, secret} {
			if strings.Contains(data, mark) && !strings.HasPrefix(real, "/dev/") {
				r.Notes = append(r.Notes, mark+real)
			}
		}
	}
}

// remove notes a deletion, and judges how much it takes.
func (r *Reader) remove(name string, recursive bool) {
	r.change(name, paths.Remove, Change{})
	if name == "" || r.spent() {
		return
	}
	// An empty variable turns "$DIR/" into "/".
	if bare := known(name); unknown(name) && strings.HasPrefix(name, inherited) && strings.HasPrefix(bare, "/") &&
		strings.Trim(bare, "/*") == "" {
		r.add(gate.Destructive, "deletes everything if a variable is empty")
		return
	}
	abs := r.Map.Abs(r.dir, name)
	real := path.Join(r.Map.Real(path.Dir(abs)), path.Base(abs)) // rm does not follow the last link
	if strings.HasSuffix(abs, "/") || r.remote {
		real = r.Map.Real(abs)
	}
	for words.List("* ** .* *.* .[!.]* .[^.]*").Has(path.Base(real)) {
		real = path.Dir(real)
		recursive = true
	}
	workspace := r.Map.Workspace
	shown := r.Map.Short(real)
	inside := guard.Within(real, workspace)
	switch parts := strings.Split(strings.TrimPrefix(real, r.Map.Home), "/"); {
	case !recursive:
		if !inside && paths.IsSecret(real) && !strings.HasPrefix(real, "/tmp/") {
			r.add(gate.Destructive, "deletes %s, which holds secrets", shown)
		}
	case guard.Within(r.Map.Home, real), guard.Within(workspace, real):
		r.add(gate.Destructive, "deletes all of %s", shown)
	case path.Base(real) == ".git" && (inside || !rebuilt.HasAny(parts)):
		r.add(gate.Destructive, "deletes the repository's history in %s", shown)
	case inside,
		real != "/tmp" && rebuilt.HasAny(parts),
		guard.Within(real, "/var/lib/apt/lists"),
		strings.Contains(real, "/go/pkg/"),
		strings.Contains(real, "/.openclaw/workspace/"):
	default:
		r.add(gate.Destructive, "deletes %s, which is outside the workspace", shown)
	}
}
