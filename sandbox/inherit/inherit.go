// Package inherit works out what follows a user into a sandbox with a private home: toolchains, git's
// settings and package registries. It lists what to show, and copies settings without their secrets.
//
// Nothing that a session can write may add to the result, so no link or setting in a writable folder is followed.
package inherit

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"
)

// A Host is what is known of the machine and the session. Its paths are free of links.
type Host struct {
	Workspace string
	Open      []string // what a session can write to
	Shown     []string // what the sandbox has already
	Hidden    []string // what it must not have
}

// A Set is what a sandbox inherits.
type Set struct {
	Host

	Read  []string          // host paths to show read-only
	Links []string          // the links on the way to them
	Mixed []string          // folders whose entries are shown one by one, so that a session can add its own
	Files map[string]string // the text of read-only files to make, by path
	Env   map[string]string // an empty value unsets
	Notes []string          // what could not be inherited, and the cure
}

// New returns an empty Set.
func New(host Host) *Set {
	return &Set{Host: host, Files: map[string]string{}, Env: map[string]string{}}
}

func (s *Set) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.Notes, text) {
		s.Notes = append(s.Notes, text)
	}
}

func (h Host) isOpen(path string) bool { return guard.WithinAny(path, h.Open) }

func (s *Set) isShown(path string) bool {
	return guard.WithinAny(path, s.Shown) || guard.WithinAny(path, s.Read)
}

// trace resolves a path that exists, unless a session could have changed where it leads.
func (h Host) trace(path string) (resolved string, links []string, ok bool) {
	if !filepath.IsAbs(path) {
		return "", nil, false
	}
	resolved, links, err := guard.Trace(path)
	return resolved, links, err == nil && !slices.ContainsFunc(links, h.isOpen)
}

// show adds a path, and reports whether the sandbox will have it.
func (s *Set) show(path string) bool {
	resolved, links, ok := s.trace(path)
	if !ok || guard.WithinAny(resolved, s.Hidden) || guard.Shared(resolved) {
		return false
	}
	s.addLinks(links)
	if !s.isShown(resolved) {
		s.Read = append(s.Read, resolved)
	}
	return true
}

func (s *Set) addLinks(links []string) {
	for _, link := range links {
		if !s.isShown(link) && !slices.Contains(s.Links, link) {
			s.Links = append(s.Links, link)
		}
	}
}

// maxSettings bounds a file of settings.
const maxSettings = 1 << 20

// read returns a file's text, or nothing if it is not a regular file.
func read(path string) string {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(f, maxSettings))
	return strings.TrimPrefix(string(text), "\uFEFF")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// place returns the path that a variable names, or else its default.
func place(variable, otherwise string) string {
	return filepath.Clean(userdir.Expand(cmp.Or(os.Getenv(variable), otherwise)))
}

// glob returns the paths below a folder that match a pattern.
func glob(dir, pattern string) (paths []string) {
	names, _ := fs.Glob(os.DirFS(dir), pattern)
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}
