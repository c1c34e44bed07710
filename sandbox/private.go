package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

// A privateView is all that a sandbox with a home of its own shows. It is the same under every launcher.
type privateView struct {
	mounts []mount
	rules  []guard.Rule
	env    map[string]string // an empty value unsets
}

// usualDirs are what ordinary programs read beside systemDirs. None holds a socket or a user's file.
var usualDirs = []string{
	"/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/kernel/mm/transparent_hugepage",
	"/run/opengl-driver", "/nix/var/nix/profiles", "/var/guix/profiles", "/snap",
	"/var/lib/dpkg", "/var/lib/rpm", "/var/lib/ca-certificates", "/var/lib/texmf", "/var/lib/dictionaries-common",
	"/var/cache/fontconfig", "/var/cache/man",
}

func (p *plan) isPrivate() bool { return p.Launcher.IsPrivate(p.grant.HomeKind) }

// describe works out the private view.
func (p *plan) describe() (*privateView, error) {
	if p.inherits(proto.InheritGit) {
		p.addRepository()
	}
	inherited := p.startInheriting()
	open := p.open()
	home := guard.Real(userdir.Home())
	runtime := "/run/user/" + strconv.Itoa(os.Getuid())
	v := &privateView{env: map[string]string{"TMPDIR": "", "XDG_RUNTIME_DIR": runtime}}
	for at, source := range map[string]string{home: p.grant.Home, "/tmp": p.grant.Tmp} {
		if source == "" {
			continue
		}
		m, err := hold(source, true, nil)
		if err != nil {
			return nil, err
		}
		m.at = at
		m.ours = true
		p.held = append(p.held, m)
	}
	named, err := p.holdNamed(open)
	if err != nil {
		return nil, err
	}
	v.mounts = slices.Concat(tmpAnchors(p.grant.Shims, open), system(usualDirs), p.held)
	v.mounts = append(v.mounts, tmpfs("/var/tmp"), mount{at: runtime, args: []string{"--perms", "0700", "--tmpfs", runtime}})
	if p.grant.Session.Parent == "" {
		// Hook settings name claw-shim by its installed path.
		own := Install{Roots: []string{p.programs + "/claw-shim", p.programs + "/claw-run"}}
		v.mounts = append(v.mounts, own.mounts(named)...)
	}
	command, err := p.commandInstall(open)
	if err != nil {
		return nil, err
	}
	v.rules = p.rules(open)
	v.add(inherited())
	v.mounts = append(v.mounts, command.mounts(v.mounts)...)
	v.mounts = clearLeftovers(p.grant.Home, home, base(p.ShareNet, v.mounts...))
	return v, nil
}

// holdNamed holds the workspace and the profile's read and write, and chooses where the command starts.
func (p *plan) holdNamed(open []string) ([]mount, error) {
	write := p.grant.Write
	p.dir = guard.Real(userdir.Home())
	if workspace := p.grant.Session.Workspace; workspace != "" {
		write = append(slices.Clip(write), workspace)
		p.dir = workspace
		if cwd, err := os.Getwd(); err == nil && guard.Within(guard.Real(cwd), workspace) {
			p.dir = guard.Real(cwd)
		}
	}
	named, err := holdAll(p.grant.Read, write, open)
	p.held = append(p.held, named...)
	return named, err
}

// commandInstall finds what the command needs in order to run.
func (p *plan) commandInstall(open []string) (Install, error) {
	name := p.Command[0]
	if _, brokered := p.grant.Shims[name]; brokered || name == "claw-shim" || name == "claw-run" {
		return Install{}, nil
	}
	program, err := exec.LookPath(name)
	if err != nil {
		return Install{}, nil // the stage reports it, as a shell would
	}
	program, _ = filepath.Abs(program)
	if strings.Contains(name, "/") && guard.Real(filepath.Join(p.dir, name)) != guard.Real(program) {
		p.Command[0] = program // the command starts in another folder than ours
	}
	install, err := FindInstall(program, open)
	writable := func(path string) bool { return guard.WithinAny(path, open) }
	if p.grant.HomeKind == proto.HomePrivate && slices.ContainsFunc(slices.Concat(install.Files, install.Links), writable) {
		return Install{}, nil // a session could have chosen where its link or #! line leads
	}
	return install, err
}

// clearLeftovers removes what earlier sessions left in the kept home and is now in the way of a mount: a
// program's link that an upgrade has changed, or a link that would lead the mount somewhere else.
// It returns the mounts without the links that are there already, which bubblewrap before 0.9 would refuse.
func clearLeftovers(kept, home string, mounts []mount) []mount {
	root, err := os.OpenRoot(kept)
	if err != nil {
		return mounts
	}
	defer root.Close()
	return slices.DeleteFunc(mounts, func(m mount) bool {
		if !guard.Within(m.at, home) {
			return false
		}
		name := guard.Move(m.at, home, ".")
		for i, c := range name {
			if c != '/' {
				continue
			}
			if _, err := root.Readlink(name[:i]); err == nil {
				_ = root.Remove(name[:i])
			}
		}
		var want string
		if slices.Index(m.args, "--symlink") == 0 {
			want = m.args[1]
		}
		have, _ := root.Readlink(name)
		if info, err := root.Lstat(name); err == nil && have != want && (!info.Mode().IsRegular() || info.Size() == 0) {
			_ = root.Remove(name)
		}
		return want != "" && have == want
	})
}
