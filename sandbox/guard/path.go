// Package guard knows what a sandbox must not reach or change, and checks from
// inside a sandbox that this holds.
package guard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"clawagent/internal/userdir"
)

// Within reports whether path is dir or lies below it. Both must be clean.
func Within(path, dir string) bool {
	return dir != "" && (dir == "/" || path == dir || strings.HasPrefix(path, dir+"/"))
}

// Move returns where path appears when the folder from, which holds it, is mounted at to.
func Move(path, from, to string) string {
	return filepath.Join(to, strings.TrimPrefix(path, from))
}

// Trace resolves an absolute path, and also returns each symbolic link that it went through.
func Trace(path string) (resolved string, links []string, err error) {
	resolved = "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		target, err := os.Readlink(next)
		if errors.Is(err, syscall.EINVAL) {
			resolved = next
			continue
		}
		if err != nil {
			return "", links, err
		}
		links = append(links, next)
		if len(links) > 40 {
			return "", nil, &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = target + "/" + rest
	}
	return resolved, links, nil
}

// Real resolves the links in path, or returns it unchanged if it does not exist.
func Real(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// Shared reports whether dir is a place for everything, not the home of one
// thing: a public folder such as /tmp, or one that holds the home folder or any of others.
func Shared(dir string, others ...string) bool {
	info, err := os.Stat(dir)
	return err != nil || info.Mode()&fs.ModeSticky != 0 || Within(Real(userdir.Home()), dir) ||
		slices.ContainsFunc(others, func(other string) bool { return Within(other, dir) })
}

// WithinAny reports whether path is within one of the folders.
func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}
