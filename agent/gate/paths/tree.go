// Package paths resolves paths as a sandbox sees them, and says what is kept there.
package paths

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"clawagent/agent/gate"
	"clawagent/internal/safefs"
	"clawagent/internal/sys"

	"golang.org/x/sys/unix"
)

const (
	// MaxFile is the largest file whose text the gate looks at.
	MaxFile  = 128 << 10
	maxLinks = 40
	maxNames = 1024
)

// A Tree is a file system, with the folders that give paths their meaning.
type Tree struct {
	Root      *os.File // nil is an empty file system
	Home      string
	Workspace string
}

// confined never leaves the root or follows a link.
const confined = sys.InRoot | sys.NoLinks

// link returns the target of a link, or "" for any other file. The error is ELOOP if there is one higher up.
func (t Tree) link(name string) (string, error) {
	if t.Root == nil {
		return "", fs.ErrNotExist
	}
	f, target, err := safefs.LinkIn(t.Root, name, confined)
	_ = f.Close()
	return target, err
}

func (t Tree) open(real string) (*os.File, error) {
	if t.Root == nil {
		return nil, fs.ErrNotExist
	}
	return safefs.OpenIn(t.Root, real, confined)
}

// Abs expands ~ and $HOME, and puts dir before a relative path. It keeps "..", whose meaning depends on links.
func (t Tree) Abs(dir, name string) string {
	for _, home := range []string{"~", "~" + path.Base(t.Home), "$HOME", "${HOME}"} {
		if rest, ok := strings.CutPrefix(name, home); ok && (rest == "" || rest[0] == '/') {
			return t.Home + rest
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
func (t Tree) Real(name string) string {
	if len(name) > unix.PathMax {
		return path.Clean(name)
	}
	if !strings.Contains(name, "/..") {
		if target, err := t.link(path.Clean(name)); target == "" && !errors.Is(err, unix.ELOOP) {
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
		target, _ := t.link(next)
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

// Text returns the text of a small regular file, or "". Like the methods below it takes a path from Real.
func (t Tree) Text(real string) string {
	f, err := t.open(real)
	if err != nil {
		return ""
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || info.Size() == 0 || info.Size() > MaxFile {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(f, MaxFile))
	return string(text)
}

// List returns the first entries of a folder.
func (t Tree) List(real string) ([]fs.DirEntry, error) {
	f, err := t.open(real)
	if err != nil {
		return nil, fs.ErrNotExist
	}
	defer f.Close()
	entries, err := f.ReadDir(maxNames)
	if errors.Is(err, unix.ENOTDIR) {
		return nil, fs.ErrNotExist
	}
	return entries, nil
}

// Exists reports whether there is anything at a path.
func (t Tree) Exists(real string) bool {
	_, err := t.link(real)
	return err == nil
}

// Short writes a path as a person would.
func (t Tree) Short(name string) string { return gate.Short(t.Home, name) }
