package hold

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"clawagent/internal/safefs"
	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"

	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// mayLead saves running git at a launch for the usual config, which leads to no other file.
var mayLead = regexp.MustCompile(`(?i)hookspath|\[\s*include|fsmonitor|=.*\./`)

// findReached lists the paths that the user's own hooks and settings make git run or read, such as core.hooksPath.
func (s *State) findReached(found *Survey) {
	for _, path := range []string{userdir.Home() + "/.gitconfig", userdir.Config() + "/git/config"} {
		text, _ := os.ReadFile(path)
		if bytes.Contains(bytes.ToLower(text), []byte("hookspath")) {
			settings, _ := parseConfig(text)
			s.addHookDirs(settings["core.hookspath"]...)
		}
	}
	for _, dir := range found.gitDirs {
		top := topOf(dir, found)
		s.reachFromConfig(top, dir+"/config")
		s.reachFromConfig(top, dir+"/config.worktree")
	}
	for _, c := range s.candidates(found) {
		if c.stamp.Mode.IsLink() && c.role != pointerRole {
			s.reach("/", guard.Real(c.path))
		}
	}
}

func (s *State) addHookDirs(paths ...string) {
	for _, path := range paths {
		if filepath.IsAbs(userdir.Expand(path)) {
			s.reach("/", path)
		} else if !slices.Contains(s.HookDirs, path) {
			s.HookDirs = append(s.HookDirs, path)
		}
	}
}

// hookDirsIn returns where a relative core.hooksPath leads from each work tree that there is now.
func (s *State) hookDirsIn(found *Survey) (paths []string) {
	for _, dir := range s.HookDirs {
		for _, gitDir := range slices.Concat(found.gitDirs, found.pointers) {
			paths = append(paths, filepath.Join(strings.TrimSuffix(gitDir, "/.git"), dir))
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !s.inside(path) })
}

// topOf returns the folder that a repository's hooks run in: its work tree in the session's folders, or itself.
func topOf(gitDir string, found *Survey) string {
	for _, pointer := range found.pointers {
		if target := pointedTo(pointer); target == gitDir || filepath.Dir(target) == gitDir+"/worktrees" {
			return filepath.Dir(pointer)
		}
	}
	return strings.TrimSuffix(gitDir, "/.git")
}

func (s *State) reachFromConfig(top, path string) {
	text, _ := safefs.ReadFile(guard.Real(path), maxConfig)
	if !mayLead.Match(text) {
		return
	}
	settings, _ := parseConfig(text)
	for key, values := range settings {
		for _, value := range values {
			switch {
			case key == "core.hookspath":
				s.reach(top, value)
				s.addHookDirs(value)
			case strings.HasPrefix(key, "include"):
				if s.reach(filepath.Dir(path), value) {
					s.reachFromConfig(top, resolve(filepath.Dir(path), value))
				}
			case !plain(key, value):
				for _, word := range strings.Fields(strings.TrimPrefix(value, "!")) {
					if stampThrough(resolve(top, word)).Mode.IsFile() && strings.Contains(word, "/") {
						s.reach(top, word)
					}
				}
			}
		}
	}
}

func resolve(from, path string) string {
	path = userdir.Expand(path)
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(from, path)
}

// reach adds a path and what it leads to, and reports whether either is new.
func (s *State) reach(from, path string) (added bool) {
	path = resolve(from, path)
	for _, p := range []string{path, guard.Real(path)} {
		if s.inside(p) && !slices.Contains(s.Reached, p) {
			s.Reached = append(s.Reached, p)
			added = true
		}
	}
	return added
}

// filesAt returns a reached path, any link on the way to it and, if it is a folder, what git could run in it.
func (s *State) filesAt(path string) (files []string) {
	for at := path; s.inside(at) && at != "/"; at = filepath.Dir(at) {
		files = append(files, at)
	}
	entries, _ := safefs.ReadDir(path)
	for _, entry := range entries {
		file := path + "/" + entry.Name()
		stamp, _ := safefs.Lstat(file)
		_, known := s.Base[file]
		// Until the base is taken, all count: a hook may read a file that is not executable.
		if (!s.Based || known || stamp.Mode&0o111 != 0) && filepath.Ext(file) != ".sample" {
			files = append(files, file)
		}
	}
	return files
}

// pointedTo returns the folder that a .git file or link names, or "".
func pointedTo(pointer string) string {
	target, err := safefs.Readlink(pointer)
	if err != nil {
		text, _ := safefs.ReadFile(pointer, 4<<10)
		line, ok := strings.CutPrefix(string(text), "gitdir: ")
		if !ok {
			return ""
		}
		target = strings.TrimRight(line, "\r\n")
	}
	if !filepath.IsAbs(target) {
		target = filepath.Dir(pointer) + "/" + target
	}
	// Not cleaned first: ".." after a link leads elsewhere than it seems to.
	target, _ = filepath.EvalSymlinks(target)
	return target
}

// repositoryOf returns the top of the work tree that a folder is in, and its git folder.
func repositoryOf(folder string) (top, gitDir string) {
	for top = folder; filepath.Dir(top) != top && top != ""; top = filepath.Dir(top) {
		stamp, err := safefs.Lstat(top + "/.git")
		if stamp.Mode.IsDir() {
			return top, top + "/.git"
		} else if err == nil {
			return top, pointedTo(top + "/.git")
		}
	}
	return "", ""
}

// commonDir returns the folder with the hooks and config of a workspace's repository, which may lie outside it.
func commonDir(workspace string) string {
	_, gitDir := repositoryOf(workspace)
	if _, err := safefs.Lstat(gitDir + "/HEAD"); gitDir == "" || err != nil {
		return ""
	}
	if parent := filepath.Dir(gitDir); filepath.Base(parent) == "worktrees" {
		return filepath.Dir(parent)
	}
	return gitDir
}

// Head returns a text that changes when a commit is made or another branch is checked out.
func Head(workspace string) string {
	_, gitDir := repositoryOf(workspace)
	if gitDir == "" {
		return ""
	}
	head, _ := safefs.ReadFile(gitDir+"/HEAD", 4<<10)
	ref, _ := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: ")
	commit, _ := safefs.ReadFile(commonDir(workspace)+filepath.Clean("/"+ref), 4<<10)
	return string(head) + string(commit)
}

// tracked reports whether a file is in its repository's index, so that `git diff` shows a change to it.
func tracked(path string) bool {
	top, gitDir := repositoryOf(filepath.Dir(path))
	file, err := safefs.Open(gitDir + "/index")
	if gitDir == "" || err != nil {
		return false
	}
	defer file.Close()
	defer func() { _ = recover() }() // the index is the session's to write, and the decoder trusts it
	var files index.Index
	_ = index.NewDecoder(io.LimitReader(file, 256<<20)).Decode(&files) // the entries come before what it may not know
	_, err = files.Entry(strings.TrimPrefix(path, top+"/"))
	return err == nil
}
