package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/launcher"
)

// defaultSandbox has bubblewrap show the private view.
func (p *plan) defaultSandbox() ([]guard.Rule, error) {
	if err := p.launcher("bwrap"); err != nil {
		return nil, err
	}
	v, err := p.describe()
	if err != nil {
		return nil, err
	}
	p.line.add("--unshare-all", "--share-net")
	return v.rules, p.render(v)
}

// privateFirejail has firejail confine the command, and shows the private view inside it.
func (p *plan) privateFirejail(options, command []string) ([]guard.Rule, error) {
	around, err := launcher.Surround(options)
	if err != nil {
		return nil, err
	}
	bwrap, err := findProgram("bwrap")
	if err != nil {
		return nil, err
	}
	p.Command = command
	if around.EmptyHome {
		p.leaveOutHome()
	}
	v, err := p.describe()
	if err != nil {
		return nil, err
	}
	for _, path := range around.Unused {
		path, _ = filepath.Abs(userdir.Expand(path))
		if m, _ := covering(v.mounts, path); m.source == "" || m.ours {
			warn("with `home: private`, --whitelist does not show %q; add it to the profile's read or write", path)
		}
	}
	// firejail has made the PID namespace, and the kernel lets nobody mount another /proc inside it.
	proc := slices.IndexFunc(v.mounts, func(m mount) bool { return m.at == "/proc" })
	v.mounts[proc].args = []string{"--bind", "/proc", "/proc"}

	outer := p.line.args
	p.line.args = []string{bwrap, "--unshare-user", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"}
	p.line.nested = true
	p.line.fragile = around.NoNamespaces
	if err := p.render(v); err != nil {
		return nil, err
	}
	// firejail takes only 128 arguments, so bubblewrap reads its own from a file.
	inner := p.line.args[1 : len(p.line.args)-1]
	argsFD, err := p.line.words(inner)
	if err != nil {
		return nil, err
	}
	keep := slices.Concat(p.KeepFDs, []int{proto.TokenFD, stageFD, stageFD + 1})
	for i := range p.line.files {
		keep = append(keep, firstMountFD+i)
	}
	profileFD, err := p.line.text(around.Profile())
	if err != nil {
		return nil, err
	}
	options = withOwnProfile(around.Options, filepath.Base(command[0]))
	if err := p.dropReadOnlyWhitelists(options); err != nil {
		return nil, err
	}
	p.line.args = slices.Concat(outer, firejailArgs(options, command, profileFD, keep, p.ShareNet))
	p.line.add(bwrap, "--args", argsFD, "--")
	return v.rules, nil
}

// leaveOutHome does the work of firejail's --private.
func (p *plan) leaveOutHome() {
	inHome := func(path string) bool { return guard.Within(guard.Real(path), guard.Real(userdir.Home())) }
	p.grant.Home = ""
	p.grant.Inherit = nil
	p.grant.Read = slices.DeleteFunc(p.grant.Read, inHome)
	p.grant.Write = slices.DeleteFunc(p.grant.Write, inHome)
	if inHome(p.grant.Session.Workspace) {
		p.grant.Session.Workspace = ""
	}
}

// withOwnProfile names the user's profile for the program, or else the stock one, unless the options name one.
// Those that firejail ships for single programs describe a view, which is settled.
func withOwnProfile(options []string, program string) []string {
	if namesProfile(options) {
		return options
	}
	profile := programProfile(program)
	if profile == "" || guard.WithinAny(profile, systemDirs) {
		profile = programProfile("default")
	}
	if _, err := os.Stat(profile); err != nil {
		return append(options, "--noprofile")
	}
	return append(options, "--profile="+profile)
}

var readOnlyWhitelist = regexp.MustCompile(`(?m)^\s*whitelist-ro .*$`)

// dropReadOnlyWhitelists gives firejail a copy of the user's profile without the one kind of line that
// it cannot be told to ignore, and that would hide the view's folders.
func (p *plan) dropReadOnlyWhitelists(options []string) error {
	for i, option := range options {
		name, ok := strings.CutPrefix(option, "--profile=")
		if !ok {
			continue
		}
		text, _ := os.ReadFile(cmp.Or(programProfile(name), userdir.Expand(name)))
		if !readOnlyWhitelist.Match(text) {
			continue
		}
		fd, err := p.line.text(readOnlyWhitelist.ReplaceAllString(string(text), ""))
		if err != nil {
			return err
		}
		options[i] = "--profile=/proc/self/fd/" + fd
	}
	return nil
}

// render writes the view as bubblewrap's options.
func (p *plan) render(v *privateView) error {
	p.line.add("--die-with-parent")
	for _, name := range slices.Sorted(maps.Keys(v.env)) {
		if value := v.env[name]; value != "" {
			p.line.add("--setenv", name, value)
		} else {
			p.line.add("--unsetenv", name)
		}
	}
	if err := p.line.mount(v.mounts, v.rules); err != nil {
		return err
	}
	if p.grant.HomeKind == proto.HomePrivate {
		p.line.add("--remount-ro", "/") // or what is saved beside the workspace would vanish without a word
	}
	p.setup.Dir = PrivateDir
	p.finishBwrap(v.mounts)
	return nil
}
