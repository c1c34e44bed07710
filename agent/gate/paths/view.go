// Package paths resolves paths as a sandbox sees them, and says what is kept there.
package paths

import (
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// MaxFile is the largest file whose text the gate looks at.
	MaxFile  = 128 << 10
	maxLinks = 40
	maxNames = 1024
)

// A View is a file system, with the folders that give paths their meaning.
type View struct {
	Root      *os.File // nil is an empty file system
	Home      string
	Workspace string
}

// open never leaves the root, follows a link or opens what is behind the name.
func (v View) open(name string) (fd int, err error) {
	raw, err := v.Root.SyscallConn()
	if err != nil {
		return -1, unix.ENOENT
	}
	how := unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_CLOEXEC | unix.O_NOFOLLOW,
		Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS,
	}
	if closed := raw.Control(func(root uintptr) { fd, err = unix.Openat2(int(root), name, &how) }); closed != nil {
		return -1, closed
	}
	return fd, err
}

// link returns the target of a link. The error is ELOOP if there is one higher up.
func (v View) link(name string) (string, error) {
	fd, err := v.open(name)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	var target [unix.PathMax]byte
	n, _ := unix.Readlinkat(fd, "", target[:])
	return string(target[:max(n, 0)]), nil
}

// Abs expands ~ and $HOME, and puts dir before a relative path. It keeps "..", whose meaning depends on links.
func (v View) Abs(dir, name string) string {
	for _, home := range []string{"~", "~" + path.Base(v.Home), "$HOME", "${HOME}"} {
		if rest, ok := strings.CutPrefix(name, home); ok && (rest == "" || rest[0] == '/') {
			return v.Home + rest
		}
	}
	if !path.IsAbs(name) {
		return dir + "/" + name
	}
	// The daemon is not the process that these links depend on.
	if part := strings.SplitN(name+"/", "/", 5); len(part) == 5 && part[1] == "proc" {
		switch part[3] {
		case "root":
			return "/" + part[4]
		case "cwd":
			return dir + "/" + part[4]
		}
	}
	return name
}

// Real follows the links in an absolute path, whose end need not exist.
func (v View) Real(name string) string {
	if len(name) > unix.PathMax {
		return path.Clean(name)
	}
	if !strings.Contains(name, "/..") {
		if target, err := v.link(path.Clean(name)); target == "" && err != unix.ELOOP {
			return path.Clean(name)
		}
	}
	at := "/"
	for rest, steps, links := name, 0, 0; rest != ""; steps++ {
		if steps > 2*unix.PathMax {
			return path.Join(at, rest)
		}
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(at, part)
		target, _ := v.link(next)
		if target == "" || links == maxLinks {
			at = next
			continue
		}
		links++
		rest = target + "/" + rest
		if path.IsAbs(target) {
			at = "/"
		}
	}
	return at
}

// reopen opens a path for reading only once its type is known, so a FIFO or device is never opened.
func (v View) reopen(real string, kind uint32) *os.File {
	fd, err := v.open(real)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != kind ||
		kind == unix.S_IFREG && (st.Size == 0 || st.Size > MaxFile) {
		return nil
	}
	readable, err := unix.Open("/proc/self/fd/"+strconv.Itoa(fd), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(readable), real)
}

// Text returns the text of a small regular file, or "". Like the methods below it takes a path from Real.
func (v View) Text(real string) string {
	f := v.reopen(real, unix.S_IFREG)
	if f == nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, MaxFile))
	return string(text)
}

// List returns the first entries of a folder.
func (v View) List(real string) ([]fs.DirEntry, error) {
	f := v.reopen(real, unix.S_IFDIR)
	if f == nil {
		return nil, fs.ErrNotExist
	}
	defer f.Close()
	entries, _ := f.ReadDir(maxNames)
	return entries, nil
}

// Exists reports whether there is anything at a path.
func (v View) Exists(real string) bool {
	_, err := v.link(real)
	return err == nil
}

// Short writes a path as a person would.
func (v View) Short(name string) string {
	if v.Home != "/" && Within(name, v.Home) {
		return "~" + name[len(v.Home):]
	}
	return name
}

// Within reports whether a clean path is dir or below it.
func Within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}
