// Package sandbox starts the confined processes: a session's command, under
// firejail, bubblewrap or the default sandbox, and each brokered tool in its jail.
package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/launcher"

	"golang.org/x/sys/unix"
)

// PrivateDir is the private folder in the default sandbox and the jail.
const PrivateDir = "/run/clawagent"

// A mount is one step in building a bubblewrap sandbox's file system.
type mount struct {
	at     string   // the path inside
	source string   // for a bind, the host path, free of links
	file   *os.File // the source, held open so that it cannot be swapped
	write  bool
	ours   bool     // the source lies inside a guarded folder by design
	args   []string // if set, the options that make this mount
	text   *string  // if set, the mount is a file of our making, which is a copy if write is set
}

func tmpfs(at string) mount { return mount{at: at, args: []string{"--tmpfs", at}} }

// bind shows a host path read-only, by name. That is safe for paths which no session can change.
func bind(source, at string) mount {
	return mount{at: at, source: source, args: []string{"--ro-bind", source, at}}
}

// made shows a read-only file with the given text.
func made(at, text string) mount { return mount{at: at, text: &text} }

func link(at string) mount {
	target, _ := os.Readlink(at)
	return mount{at: at, args: []string{"--symlink", target, at}}
}

// hold opens a path to mount at its own name. It refuses one that leads through
// a link in an open folder, where an earlier session could have put it.
func hold(path string, write bool, open []string) (mount, error) {
	source, links, err := guard.Trace(path)
	if err != nil {
		return mount{}, err
	}
	for _, link := range links {
		if guard.WithinAny(filepath.Dir(link), open) {
			return mount{}, fmt.Errorf(
				"%s leads through the link %s, which a session could have made; name the real path in the config",
				path, link)
		}
	}
	file, err := openPath(unix.AT_FDCWD, source, unix.RESOLVE_NO_SYMLINKS)
	return mount{at: throughHome(path), source: source, file: file, write: write}, err
}

// throughHome resolves the links in HOME's part of a path. A sandbox has the
// home at its real place, beside the workspace, and the same links to it.
func throughHome(path string) string {
	if home := filepath.Clean(userdir.Home()); guard.Within(path, home) {
		return guard.Move(path, home, guard.Real(home))
	}
	return path
}

// holdAll holds the paths that exist among read and write.
func holdAll(read, write, open []string) (mounts []mount, err error) {
	for i, path := range slices.Concat(read, write) {
		if m, err := hold(path, i >= len(read), open); err == nil {
			mounts = append(mounts, m)
		} else if !os.IsNotExist(err) {
			release(mounts)
			return nil, err
		}
	}
	return mounts, nil
}

func release(mounts []mount) {
	for _, m := range mounts {
		_ = m.file.Close()
	}
}

func openPath(dir int, path string, resolve uint64) (*os.File, error) {
	for {
		fd, err := unix.Openat2(dir, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: resolve})
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		} else if err != unix.EAGAIN { // a rename or mount somewhere raced with us
			return nil, &os.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

var systemDirs = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt",
	"/nix/store", "/gnu/store", "/run/current-system",
}

// system returns read-only mounts of those of the system's folders that this machine has.
func system(dirs []string) (mounts []mount) {
	for _, dir := range dirs {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			mounts = append(mounts, mount{at: dir, source: dir, args: []string{"--ro-bind-try", dir, dir}})
		} else if err == nil {
			mounts = append(mounts, link(dir))
		}
	}
	return mounts
}

// base returns what the default sandbox and the jail have in common. The extra
// mounts may replace the empty home and /tmp.
func base(hostNet bool, extra ...mount) []mount {
	home, links, _ := guard.Trace(userdir.Home())
	mounts := []mount{
		{at: "/proc", args: []string{"--proc", "/proc"}},
		{at: "/dev", args: []string{"--dev", "/dev"}},
		tmpfs(PrivateDir), tmpfs("/tmp"), tmpfs(cmp.Or(home, userdir.Home())),
	}
	mounts = append(mounts, system(systemDirs)...)
	if hostNet {
		if resolver := guard.Real("/etc/resolv.conf"); !guard.WithinAny(resolver, systemDirs) {
			mounts = append(mounts, bind(resolver, resolver))
		}
	}
	return byDepth(slices.Concat(mounts, extra, Install{Links: links}.mounts(extra)))
}

// byDepth puts each mount after those that it goes on top of.
func byDepth(mounts []mount) []mount {
	depth := func(m mount) int { return strings.Count(strings.TrimSuffix(m.at, "/"), "/") }
	slices.SortStableFunc(mounts, func(a, b mount) int { return cmp.Compare(depth(a), depth(b)) })
	return mounts
}

// showing returns the last bind among mounts that shows the host path.
func showing(mounts []mount, path string) (mount, bool) {
	for _, m := range slices.Backward(mounts) {
		if guard.Within(path, m.source) {
			return m, true
		}
	}
	return mount{}, false
}

// A bwrapLine collects bubblewrap's options and the descriptors that they name.
type bwrapLine struct {
	args    []string
	firstFD int
	files   []*os.File
	fragile bool       // a guard is a mount point in a writable folder
	nested  bool       // bubblewrap runs inside firejail
	opened  []*os.File // those of files that are ours to close
}

func (l *bwrapLine) add(args ...string) { l.args = append(l.args, args...) }

func (l *bwrapLine) fd(f *os.File) string {
	l.files = append(l.files, f)
	return strconv.Itoa(l.firstFD + len(l.files) - 1)
}

// text returns the descriptor of a sealed file that holds the text.
func (l *bwrapLine) text(text string) (string, error) {
	f, err := proto.Seal("text", strings.NewReader(text))
	if err != nil {
		return "", err
	}
	l.opened = append(l.opened, f)
	_, err = f.Seek(0, io.SeekStart)
	return l.fd(f), err
}

// words returns a descriptor for bubblewrap's --args.
func (l *bwrapLine) words(words []string) (string, error) {
	return l.text(strings.Join(words, "\x00") + "\x00")
}

func (l *bwrapLine) addMount(m mount) error {
	switch {
	case m.args != nil:
		l.add(m.args...)
	case m.text != nil:
		fd, err := l.text(*m.text)
		if err != nil {
			return err
		}
		option := "--ro-bind-data"
		if m.write {
			option = "--file"
		}
		l.add("--perms", "0600", option, fd, m.at)
	case m.write && guard.Within(m.source, "/dev") && !guard.Within(m.source, "/dev/shm"):
		l.add("--dev-bind", m.source, m.at) // any other mount forbids devices, and no session can rename one
	default:
		l.bindFile(m.file, m.at, m.write)
	}
	return nil
}

func (l *bwrapLine) forbidNamespaces() error {
	if !l.nested {
		l.add("--unshare-user", "--disable-userns")
		return nil
	}
	filter, err := launcher.NoUserNamespaces()
	if err != nil {
		return err
	}
	fd, err := l.text(string(filter))
	l.add("--seccomp", fd)
	return err
}

func (l *bwrapLine) bindFile(f *os.File, at string, write bool) {
	if write {
		l.add("--bind-fd", l.fd(f), at)
	} else {
		l.add("--ro-bind-fd", l.fd(f), at)
	}
}

// mount adds each mount, and right after it the rules for what it shows, so
// that later mounts still go on top as their author meant.
func (l *bwrapLine) mount(mounts []mount, rules []guard.Rule) error {
	for _, m := range mounts {
		if err := l.addMount(m); err != nil {
			return err
		}
		if m.ours {
			continue
		}
		for _, r := range rules {
			if err := l.apply(r, m); err != nil {
				return err
			}
		}
	}
	// In a mount namespace of its own, a process could rename what such a mount holds in place.
	if l.fragile {
		return l.forbidNamespaces()
	}
	return nil
}

func (l *bwrapLine) apply(r guard.Rule, m mount) error {
	if guard.Within(m.source, r.Path) &&
		(r.Effect == guard.Hide || r.Effect == guard.ReadOnly && m.write && m.source != r.Path) {
		return fmt.Errorf("mounting %s would expose %s (%s); remove that mount", m.at, r.What, r.Path)
	}
	if !guard.Within(r.Path, m.source) || r.Effect != guard.Hide && !m.write ||
		r.Effect == guard.Pin && r.Path == m.source {
		return nil
	}
	at := guard.Move(r.Path, m.source, m.at)
	if _, err := os.Lstat(r.Path); os.IsNotExist(err) && (r.Effect == guard.Hide || r.Effect == guard.Pin) {
		return nil
	}
	l.fragile = l.fragile || m.write && r.Path != m.source && !r.Soft
	if r.Effect == guard.Hide {
		if r.Dir {
			l.add("--tmpfs", at)
		} else {
			l.add("--ro-bind", os.DevNull, at)
		}
		return nil
	}
	f, err := openPath(unix.AT_FDCWD, r.Path, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return fmt.Errorf("cannot protect %s: %w", r.What, err)
	}
	l.opened = append(l.opened, f)
	l.bindFile(f, at, r.Effect == guard.Pin)
	return nil
}

func (l *bwrapLine) close() { proto.CloseFiles(l.opened) }

// covering returns the mount that a path inside the sandbox is on.
func covering(mounts []mount, at string) (mount, bool) {
	for _, m := range slices.Backward(mounts) {
		if guard.Within(at, m.at) {
			return m, true
		}
	}
	return mount{}, false
}
