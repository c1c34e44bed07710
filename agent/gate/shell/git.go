package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/gate/paths"
	"clawagent/agent/gate/words"
)

const (
	// remoteNote, with a name after it, says that the session added that remote.
	remoteNote = "remote "
	// trackNote says that a branch now follows such a remote, so a plain push may go there.
	trackNote = "tracks"
	// The last parts of git's settings that name a program, or a file of more settings.
	programKeys words.List = `hookspath fsmonitor sshcommand gitproxy askpass editor pager external textconv command cmd driver clean smudge process helper program
		templatedir uploadpack receivepack packobjectshook alternaterefscommand difffilter`
	// plainPrograms are values for those that plant nothing.
	plainPrograms words.List = "true false : cat less more vi vim nvim nano emacs code delta cache store osxkeychain manager libsecret gpg gpg2"
)

func runsPrograms(key, value string) bool {
	key = strings.ToLower(key)
	section, _, _ := strings.Cut(key, ".")
	last := key[strings.LastIndex(key, ".")+1:]
	switch fields := strings.Fields(value); {
	case len(fields) == 0:
		return false
	case unknown(key):
		return true
	case section == "alias", section == "submodule":
		return strings.HasPrefix(fields[0], "!") || unknown(value)
	case last == "hookspath":
		return value != "/dev/null"
	case plainPrograms.Has(fields[0]) && !slices.ContainsFunc(fields[1:], func(f string) bool { return f[0] != '-' || strings.ContainsAny(f, ";|&$`<>") }):
		return false
	}
	return programKeys.Has(last) || section == "pager" ||
		last == "path" && (strings.HasPrefix(section, "include") || strings.HasSuffix(section, "tool")) ||
		key == "protocol.ext.allow"
}

func redirectsPushes(key string) bool {
	key = strings.ToLower(key)
	return strings.HasSuffix(key, "insteadof") || strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, "url")
}

func (r *Reader) git(name string, args []string, in string) (string, bool) {
	if name != "git" {
		return "", false
	}
	global := leading(name, args, "-C -c --git-dir --work-tree --config-env")
	defer func(dir string) { r.dir = dir }(r.dir)
	for _, dir := range global.values("-C") {
		r.dir = r.resolve(dir)
	}
	verb := global.operand(0)
	c := split(verb, global.from(min(1, len(global.operands))), gitOptions(verb))
	settings := global.values("-c --config-env")
	if verb == "clone" {
		settings = append(settings, c.values("-c --config")...)
	}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		if !strings.EqualFold(key, "core.sshCommand") || !strings.HasPrefix(value, "ssh -") ||
			words.List("; | & $ ` ommand").In(value) {
			r.gitSetting(key, value)
		}
	}
	if verb != "push" && verb != "clone" { // where -o names no file
		for _, file := range c.values("--output -o --output-directory") {
			r.write(file, computed, false)
		}
	}
	for _, line := range c.values("--exec -x --upload-pack --receive-pack --extcmd --tree-filter") {
		r.maybe(line, "")
	}
	if c.rehearses() {
		return computed, true
	}
	r.gitLoss(c)
	if words.List("branch checkout switch").Has(verb) && c.has("-u -t --set-upstream-to --track") {
		for _, ref := range append(c.values("--set-upstream-to"), c.operands...) {
			if remote, _, _ := strings.Cut(ref, "/"); r.noted(remoteNote + remote) {
				r.Notes = append(r.Notes, trackNote)
			}
		}
	}
	switch verb {
	case "rev-parse":
		if c.has("--show-toplevel") {
			return r.Map.Workspace + "\n", true
		} else if c.has("--git-dir --git-common-dir --absolute-git-dir --git-path") {
			return strings.TrimSuffix(r.Map.Workspace+"/.git/"+c.operand(0), "/") + "\n", true
		}
	case "config":
		if c.operand(0) == "set" {
			c.operands = c.from(1)
		}
		if !c.has("--get --get-all --get-regexp --unset --unset-all -l --list") &&
			!words.List("get unset list").Has(c.operand(0)) &&
			len(c.operands) > 1 {
			r.gitSetting(c.operand(0), c.operand(1))
		}
	case "remote":
		switch {
		case c.operand(0) == "add":
			r.Notes = append(r.Notes, remoteNote+c.operand(1))
			r.add(gate.Network, "adds the remote %s", c.operand(1))
		case c.operand(0) == "rename" && r.noted(remoteNote+c.operand(1)):
			r.Notes = append(r.Notes, remoteNote+c.operand(2))
		case c.operand(0) == "set-url":
			r.add(gate.PushExternal, "sends later pushes to %s", Host(c.operand(2)))
		}
	case "push":
		r.push(c)
	case "clone", "fetch", "pull", "ls-remote", "submodule":
		for _, operand := range c.operands {
			if strings.HasPrefix(operand, "ext::") {
				r.maybe(operand[len("ext::"):], "")
			} else if isRepository(operand) {
				r.exchange([]string{operand}, "", false)
			}
		}
		if verb == "clone" {
			r.clone(c.operand(0), c.operand(1), isRepository(c.operand(0)))
		} else if c.operand(0) == "foreach" {
			r.maybe(strings.Join(global.from(2), " "), "")
		}
	case "apply", "am":
		for _, file := range c.operands {
			in += r.read(file)
		}
		if !c.has("--check --stat") {
			r.patch(in)
		}
	case "rm", "mv", "checkout", "restore":
		for _, file := range c.operands {
			if !c.has("--cached --staged -b") && strings.Trim(file, "./") != "" {
				r.change(file, paths.Remove, Change{})
			}
		}
	}
	if c.has("--template") && (verb == "init" || verb == "clone") {
		r.add(gate.GitExec, "copies hooks from a template; leave hooks to the user")
	}
	return derived(in), true
}

// clone notes the folder that a repository is copied to.
func (r *Reader) clone(repository, dir string, remote bool) {
	name := strings.TrimSuffix(path.Base(strings.ReplaceAll(repository, ":", "/")), ".git")
	r.change(dir, paths.Write, Change{})
	if remote {
		r.filled = append(r.filled, r.resolve(cmp.Or(dir, name)))
	}
}

func gitOptions(verb string) words.List {
	switch verb {
	case "config":
		return "-f --file --type"
	case "push":
		return "-o --repo --push-option --exec --receive-pack"
	case "rebase", "difftool":
		return "-x --exec --extcmd"
	case "archive", "format-patch":
		return "-o --output"
	case "clone":
		return "-c -b -o -j --config --branch --origin --jobs --filter --depth --template --upload-pack"
	case "remote":
		return "-t -m"
	}
	return "-m -e --message --output --tree-filter --upload-pack"
}

func (r *Reader) gitSetting(key, value string) {
	if runsPrograms(key, value) {
		r.add(gate.GitExec, "sets git's %s, which names a program to run; leave that to the user", key)
	} else if redirectsPushes(key) || (isRepository(value) || r.noted(remoteNote+value)) && words.List("remote pushdefault").In(strings.ToLower(key)) {
		r.add(gate.PushExternal, "changes where pushes go")
	}
}

func isRepository(name string) bool {
	host, _, ok := strings.Cut(name, ":")
	return strings.Contains(name, "://") ||
		ok && strings.ContainsAny(host, "@.") && !strings.Contains(host, "/") && !strings.HasPrefix(host, "v")
}

func (r *Reader) push(c command) {
	if c.has("-n") {
		return
	}
	remote := append(append(c.values("--repo"), c.operands...), "origin")[0]
	r.exchange([]string{remote}, strings.Join(c.args, "\n"), strings.Contains(remote, ":"))
	if strings.Contains(remote, ":") && !IsLocal(remote) || strings.HasPrefix(remote, "/") ||
		strings.HasPrefix(remote, "../") ||
		r.noted(remoteNote+remote) {
		r.add(gate.PushExternal, "pushes to %s, which the repository did not have as a remote before this session",
			cmp.Or(Host(remote), remote))
	} else if len(c.operands) == 0 && r.noted(trackNote) {
		r.add(gate.PushExternal, "may push to a remote that this session added; name the remote")
	}
	shared := func(ref string) bool {
		branch, _, _ := strings.Cut(strings.TrimPrefix(ref[strings.LastIndex(ref, ":")+1:], "refs/heads/"),
			"/") // release/2.4 is a release
		return words.List("main master trunk develop production release").Has(branch)
	}
	refs := c.from(1)
	if c.has("-f --force --mirror --prune") || slices.ContainsFunc(refs, func(ref string) bool {
		return strings.HasPrefix(ref, "+") || shared(ref) && (ref[0] == ':' || c.has("-d --delete --force-with-lease"))
	}) {
		r.add(gate.Destructive, "overwrites or deletes history on %s", Host(remote))
	}
}

// gitLoss notes commands that throw away work that exists nowhere else.
func (r *Reader) gitLoss(c command) {
	var loses bool
	switch c.name {
	case "reset":
		loses = c.has("--hard")
	case "clean":
		loses = c.has("-f --force") && !c.has("-n -X") && strings.Trim(c.operand(0), "./") == ""
	case "checkout", "restore", "switch":
		loses = c.has("-f --force --discard-changes") ||
			slices.Contains(c.operands, ".") && (!c.has("--staged -S --theirs --ours -p") || c.has("--worktree -W"))
	case "stash":
		loses = c.operand(0) == "clear"
	case "reflog":
		loses = c.operand(0) == "expire"
	case "filter-branch", "filter-repo":
		loses = true
	}
	if loses {
		r.add(gate.Destructive, "throws away uncommitted work or history")
	}
}
