package sandbox

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/stage"
)

// The launcher inherits the token, the stage and its channel, then descriptors to mount.
const (
	stageFD      = proto.TokenFD + 1
	firstMountFD = stageFD + 2
)

// A plan is how to start one session's sandbox.
type plan struct {
	Options
	grant    proto.Grant
	programs string // the folder of our own binaries

	line  bwrapLine // the launcher's command line, whichever it is
	setup stage.Setup
	dir   string // where the command starts, if the launcher does not decide
	held  []mount
}

func (p *plan) close() {
	p.line.close()
	release(p.held)
}

func (p *plan) make() error {
	p.line.firstFD = firstMountFD
	p.setup = stage.Setup{Session: true, Proxy: true, SSH: p.grant.SSH, Requests: p.grant.Requests}
	var rules []guard.Rule
	var ours []string
	var err error
	switch p.Launcher {
	case proto.None:
		p.setup.Dir = p.grant.Tmp
		p.line.add(stage.Args(stageFD)...)
		return nil
	case proto.Firejail:
		rules, err = p.firejail()
	case proto.Bwrap:
		rules, err = p.bwrap()
	case proto.Default:
		rules, err = p.defaultSandbox()
		ours = []string{"/tmp", guard.Real(userdir.Home())}
	}
	if err != nil {
		return err
	}
	p.line.add(stage.Args(stageFD)...)
	p.setup.Check = &stage.Check{Ours: ours, HostPID: stage.Namespace("pid")}
	p.setup.HostNet = p.ShareNet
	if !p.ShareNet {
		p.setup.Check.HostNet = stage.Namespace("net")
	}
	p.setup.Check.Targets, err = guard.Locate(rules)
	return err
}

// open lists the host folders that the session is meant to write to.
func (p *plan) open() []string {
	var open []string
	for _, path := range append([]string{p.grant.Session.Workspace}, p.grant.Write...) {
		if path != "" {
			open = append(open, guard.Real(path))
		}
	}
	return open
}

func (p *plan) rules(open []string) []guard.Rule {
	return guard.Resolve(append(OwnGuards(p.programs), p.grant.Guards...), open)
}

func (p *plan) launcher(name string) error {
	path, err := findProgram(name)
	if p.Launcher != proto.Default && filepath.IsAbs(p.Command[0]) {
		path = p.Command[0]
		err = nil
	}
	p.line.add(path)
	return err
}

func (p *plan) firejail() ([]guard.Rule, error) {
	options, command, err := parseFirejail(p.Command[1:])
	if err == nil {
		err = p.launcher("firejail")
	}
	if err != nil {
		return nil, err
	}
	if p.grant.SSH { // firejail's usual profiles hide the client as well as the keys
		options = append([]string{"--noblacklist=${PATH}/ssh"}, options...)
	}
	rules := p.rules(p.open())
	profile, err := proto.Seal("profile", strings.NewReader(firejailRules(rules)))
	if err != nil {
		return nil, err
	}
	p.line.opened = append(p.line.opened, profile)
	p.line.add(
		firejailArgs(options, command, p.line.fd(profile),
			slices.Concat(p.KeepFDs, []int{proto.TokenFD, stageFD, stageFD + 1}), p.ShareNet)...)
	p.Command = command
	p.setup.Fresh = firejailTmpfs()
	return rules, nil
}

func (p *plan) bwrap() ([]guard.Rule, error) {
	user, err := parseBwrap(p.Command[1:])
	if err == nil {
		err = p.launcher("bwrap")
	}
	if err != nil {
		return nil, err
	}
	p.Command = user.command
	p.usedUp = user.fds
	// The private folder needs a mount point, and the root may be read-only.
	// Wherever the host's files show, the folder of the socket we came by exists.
	p.setup.Dir = filepath.Dir(os.Getenv(proto.EnvSocket))
	if p.grant.Session.Parent == "" {
		if p.setup.Dir, err = proto.RuntimeDir(); err != nil {
			return nil, err
		}
	}
	open := p.open()
	for _, m := range user.mounts {
		if m.write {
			open = append(open, m.source)
		}
	}
	rules := p.rules(open)
	for _, m := range user.mounts {
		for _, r := range rules {
			if m.ours && r.Effect == guard.Hide && (guard.Within(r.Path, m.source) || guard.Within(m.source, r.Path)) {
				return nil, fmt.Errorf("the overlay of %s would expose %s (%s); overlay a narrower folder",
					m.source, r.What, r.Path)
			}
		}
	}
	// The root can be closed only once our mount points are in it.
	closesRoot := func(m mount) bool { return slices.Equal(m.args, []string{"--remount-ro", "/"}) }
	if err := p.line.mount(slices.DeleteFunc(slices.Clone(user.mounts), closesRoot), rules); err != nil {
		return nil, err
	}
	p.line.add("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--proc", "/proc", "--tmpfs", p.setup.Dir)
	if slices.ContainsFunc(user.mounts, closesRoot) {
		p.line.add("--remount-ro", "/")
	}
	p.finishBwrap(user.mounts)
	return rules, nil
}

func (p *plan) defaultSandbox() (rules []guard.Rule, err error) {
	if err := p.launcher("bwrap"); err != nil {
		return nil, err
	}
	open := p.open()
	home := guard.Real(userdir.Home())
	workspace := p.grant.Session.Workspace
	for at, source := range map[string]string{home: p.grant.Home, "/tmp": p.grant.Tmp} {
		if source != "" {
			m, err := hold(source, true, nil)
			if err != nil {
				return nil, err
			}
			m.at = at
			m.ours = true
			p.held = append(p.held, m)
		}
	}
	write := p.grant.Write
	p.dir = home
	if workspace != "" {
		write = append(write, workspace)
		p.dir = workspace
		if cwd, err := os.Getwd(); err == nil && guard.Within(guard.Real(cwd), workspace) {
			p.dir = guard.Real(cwd)
		}
	}
	named, err := holdAll(p.grant.Read, write, open)
	p.held = append(p.held, named...)
	if err != nil {
		return nil, err
	}

	// Hook settings name claw-shim by its installed path.
	own := Install{Roots: []string{p.programs + "/claw-shim", p.programs + "/claw-run"}}
	extra := slices.Clone(p.held)
	if p.grant.Session.Parent == "" {
		extra = append(extra, own.mounts(named)...)
	}
	if _, brokered := p.grant.Shims[p.Command[0]]; !brokered && p.Command[0] != "claw-shim" &&
		p.Command[0] != "claw-run" {
		if program, err := exec.LookPath(p.Command[0]); err == nil {
			program, _ = filepath.Abs(program)
			if strings.Contains(p.Command[0], "/") &&
				guard.Real(filepath.Join(p.dir, p.Command[0])) != guard.Real(program) {
				p.Command[0] = program // the command starts in another folder than ours
			}
			install, err := FindInstall(program, open)
			if err != nil {
				return nil, err
			}
			extra = append(extra, install.mounts(extra)...)
		}
	}
	mounts := base(p.ShareNet, append(tmpAnchors(p.grant.Shims, open), extra...)...)
	clearLeftovers(p.grant.Home, home, mounts)
	rules = p.rules(open)
	p.line.add("--unshare-all", "--share-net", "--die-with-parent", "--unsetenv", "TMPDIR")
	if err := p.line.mount(mounts, rules); err != nil {
		return nil, err
	}
	p.setup.Dir = PrivateDir
	p.finishBwrap(mounts)
	return rules, nil
}

// clearLeftovers removes what earlier sessions' mounts left in the kept home
// and is now in the way, as when an upgrade has changed a program's link.
func clearLeftovers(kept, home string, mounts []mount) {
	root, err := os.OpenRoot(kept)
	if err != nil {
		return
	}
	defer root.Close()
	for _, m := range mounts {
		if !guard.Within(m.at, home) {
			continue
		}
		name := guard.Move(m.at, home, ".")
		var want string
		if m.source == "" {
			want, _ = os.Readlink(m.at)
		}
		have, _ := root.Readlink(name)
		if info, err := root.Lstat(name); err == nil && have != want && (!info.Mode().IsRegular() || info.Size() == 0) {
			_ = root.Remove(name)
		}
	}
}

// finishBwrap adds our programs and cuts the network. It also mounts the shim
// over each tool's real binary, since a login shell resets PATH.
func (p *plan) finishBwrap(mounts []mount) {
	shim := p.programs + "/claw-shim"
	for _, name := range []string{"claw-shim", "claw-run"} {
		p.line.add("--ro-bind", p.programs+"/"+name, p.setup.Dir+"/"+stage.BinDir+"/"+name)
	}
	for _, tool := range slices.Sorted(maps.Keys(p.grant.Shims)) {
		binary, _, err := guard.Trace(p.grant.Shims[tool])
		if m, ok := showing(mounts, binary); err == nil && ok && !m.ours && filepath.Base(binary) == tool {
			at := guard.Move(binary, m.source, m.at)
			if top, _ := covering(mounts, at); top.source == m.source {
				p.line.add("--ro-bind", shim, at)
			}
		}
	}
	if !p.ShareNet {
		p.line.add("--unshare-net")
	}
	p.line.add("--")
}
