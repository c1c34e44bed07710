// Package login lets a profile's projects share each agent host's login file.
//
// The tokens in it rotate, so there must be one file and no copy. The hosts replace it by a rename and keep a
// lock beside it, so it lies in a folder of its own, to which each home has a link. Nothing here reads it.
// Sessions can write to both the homes and that folder, so no link in either is followed.
package login

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"clawagent/internal/safefs"

	"golang.org/x/sys/unix"
)

// Dir is where the shared folder is mounted in a home.
const Dir = ".logins"

// A File is one host's login.
type File struct {
	Host string
	Name string // where the host looks for it in the home
}

// Claude is Claude Code's. It would replace a link, so ClaudeVariable leads it to its shared folder.
var Claude = File{"claude", ".claude/.credentials.json"}

// ClaudeVariable names the folder of Claude Code's login.
const ClaudeVariable = "CLAUDE_SECURESTORAGE_CONFIG_DIR"

// Copilot CLI is missing, since it keeps its login among its settings.
var files = []File{
	Claude,
	{"codex", ".codex/auth.json"},
	{"gemini", ".gemini/oauth_creds.json"},
	{"cursor", ".config/cursor/auth.json"},
}

func (f File) in(shared string) string { return shared + "/" + f.Host + "/" + filepath.Base(f.Name) }

// IsIn reports whether a shared folder has the login.
func (f File) IsIn(shared string) bool {
	stamp, _ := safefs.Lstat(f.in(shared))
	return stamp.Mode.IsFile()
}

// Make makes a shared folder, with a second name for each login in a home that did not share them.
func Make(shared, home string) error {
	for _, f := range files {
		if err := os.MkdirAll(filepath.Dir(f.in(shared)), 0o700); err != nil {
			return err
		}
		if old, err := safefs.Handle(home + "/" + f.Name); err == nil {
			if info, err := old.Stat(); err == nil && info.Mode().IsRegular() {
				// If this fails, the host asks for a new login.
				_ = unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", old.Fd()), unix.AT_FDCWD, f.in(shared), unix.AT_SYMLINK_FOLLOW)
			}
			_ = old.Close()
		}
	}
	return nil
}

// Share links a home to the shared logins. Call settle once the sandbox is gone: it hands on what a host did
// to its link and not through it, which is to sign out, or to sign in anew.
// A login that cannot be linked stays the project's own.
func Share(home, shared string) (settle func()) {
	var linked []File
	for _, f := range files {
		if f.link(home, shared) == nil {
			linked = append(linked, f)
		}
	}
	return func() {
		for _, f := range linked {
			folder, _ := safefs.Lstat(filepath.Dir(home + "/" + f.Name))
			if _, err := safefs.Lstat(home + "/" + f.Name); errors.Is(err, unix.ENOENT) && folder.Mode.IsDir() {
				_ = safefs.Remove(f.in(shared))
			}
			_ = f.link(home, shared)
		}
	}
}

func (f File) link(home, shared string) error {
	own, common := home+"/"+f.Name, f.in(shared)
	// A link there would lead the host to some other file of this project's.
	for _, path := range []string{filepath.Dir(common), common} {
		if stamp, _ := safefs.Lstat(path); stamp.Mode.IsLink() {
			_ = safefs.Remove(path)
		}
	}
	target, _ := filepath.Rel(filepath.Dir(f.Name), f.in(Dir))
	if err := errors.Join(safefs.MkdirAll(filepath.Dir(common)), safefs.MkdirAll(filepath.Dir(own))); err != nil {
		return err
	}
	if have, _ := safefs.Readlink(own); have == target {
		return nil
	}
	mine, _ := safefs.Lstat(own)
	if theirs, _ := safefs.Lstat(common); mine.Mode.IsFile() && mine.Ctime >= theirs.Ctime {
		if err := move(own, common); err != nil {
			return err
		}
	}
	return safefs.Symlink(own, target)
}

func move(from, to string) error {
	source, err := safefs.Handle(filepath.Dir(from))
	if err != nil {
		return err
	}
	defer source.Close()
	destination, err := safefs.Handle(filepath.Dir(to))
	if err != nil {
		return err
	}
	defer destination.Close()
	return unix.Renameat(int(source.Fd()), filepath.Base(from), int(destination.Fd()), filepath.Base(to))
}
