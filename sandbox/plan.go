package sandbox

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/inherit"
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

	userMounts []mount            // of the user's own bwrap line
	repository inherit.Repository // the workspace's, if the sandbox inherits git
	worktrees  map[string]string  // that it had at the start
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
	err := p.checkHidden()
	if err != nil {
		return err
	}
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
	}
	if p.isPrivate() {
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
	if p.isPrivate() {
		return p.privateFirejail(options, command)
	}
	if p.grant.HomeKind == "" && !hasOwnView(options) {
		warn("warning: firejail shows this session most of your home folder; add `home: private` to the profile %s",
			p.grant.Session.Profile)
	}
	if p.grant.SSH { // firejail's usual profiles hide the client as well as the keys
		options = append([]string{"--noblacklist=${PATH}/ssh"}, options...)
	}
	rules := p.rules(p.open())
	profileFD, err := p.line.text(firejailRules(rules))
	if err != nil {
		return nil, err
	}
	keep := slices.Concat(p.KeepFDs, []int{proto.TokenFD, stageFD, stageFD + 1})
	p.line.add(firejailArgs(options, command, profileFD, keep, p.ShareNet)...)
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
	p.userMounts = user.mounts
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
	if !p.ShareNet && !p.line.nested {
		p.line.add("--unshare-net")
	}
	p.line.add("--")
}
