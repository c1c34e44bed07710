package hold

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"clawagent/internal/gitconfig"
	"clawagent/internal/safefs"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// runOnOpening lists, by name, what other programs run when they open a folder.
var runOnOpening = map[string][]string{
	".envrc":                  {""},
	".mcp.json":               {""},
	".mise.toml":              {""},
	"mise.toml":               {""},
	".nvim.lua":               {""},
	".exrc":                   {""},
	".dir-locals.el":          {""},
	".devcontainer.json":      {""},
	"opencode.json":           {""},
	"opencode.jsonc":          {""},
	".pre-commit-config.yaml": {""},
	"lefthook.yml":            {""},
	"lefthook-local.yml":      {""},
	".vscode":                 {"/tasks.json", "/settings.json", "/mcp.json"},
	".devcontainer":           {"/devcontainer.json"},
	".claude":                 {"/settings.json", "/settings.local.json", "/hooks/"},
	".codex":                  {"/config.toml", "/hooks.json"},
	".cursor":                 {"/mcp.json", "/hooks.json"},
	".gemini":                 {"/settings.json"},
	".opencode":               {"/opencode.json", "/plugin/", "/plugins/"},
	".zed":                    {"/settings.json", "/tasks.json"},
	".husky":                  {"/"},
}

// A Survey lists the repositories in a session's folders, ignored ones too.
type Survey struct {
	GitDirs  []string
	Pointers []string // each .git that is not a folder
	Others   []string // files that other programs run
	Closed   []string // folders that cannot be listed
	late     bool
}

type surveyor struct {
	*State
	deadline time.Time
	unlock   bool // folders that the session made unreadable are made readable again
	group    errgroup.Group

	mu    sync.Mutex
	found Survey
}

// Survey searches the folders. It takes time in proportion to their number.
func (s *State) Survey() *Survey { return s.survey(time.Time{}, false) }

func (s *State) survey(deadline time.Time, unlock bool) *Survey {
	v := &surveyor{State: s, deadline: deadline, unlock: unlock}
	v.group.SetLimit(3)
	for _, root := range s.Roots {
		v.visit(root)
	}
	_ = v.group.Wait()
	slices.Sort(v.found.GitDirs)
	slices.Sort(v.found.Others)
	return &v.found
}

func (v *surveyor) note(list *[]string, paths ...string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	*list = append(*list, paths...)
}

func (v *surveyor) visit(dir string) {
	if !v.deadline.IsZero() && time.Now().After(v.deadline) {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.found.late = true
		return
	}
	entries, err := v.list(dir)
	if err != nil && !safefs.Absent(err) {
		v.note(&v.found.Closed, dir)
	}
	if isGitDir(dir, entries) {
		v.note(&v.found.GitDirs, dir)
		v.note(&v.found.Others, pendingRebase(dir)...)
	}
	for _, entry := range entries {
		name := entry.Name()
		isDotGit := strings.EqualFold(name, ".git")
		if isDotGit && !entry.IsDir() {
			v.note(&v.found.Pointers, dir+"/"+name)
		}
		if below, ok := runOnOpening[name]; ok && !strings.Contains(dir, "/node_modules/") {
			v.note(&v.found.Others, existing(dir+"/"+name, below)...)
		}
		if !entry.IsDir() || v.Shallow && !isDotGit || slices.Contains(v.Skip, dir+"/"+name) {
			continue
		}
		visit := func() error { v.visit(dir + "/" + name); return nil }
		if !v.group.TryGo(visit) {
			_ = visit()
		}
	}
}

// list is not stopped by a mode such as 0111, under which git still finds a hook that it knows the name of.
func (v *surveyor) list(dir string) ([]fs.DirEntry, error) {
	entries, err := safefs.ReadDir(dir)
	if !v.unlock || !errors.Is(err, fs.ErrPermission) {
		return entries, err
	}
	stamp, _ := safefs.Lstat(dir)
	if stamp == v.Stamps[dir] || safefs.Chmod(dir, stamp.Mode.Perm()|0o500) != nil {
		return nil, err
	}
	return safefs.ReadDir(dir)
}

// isGitDir goes by names, as git does. Some file systems ignore their case.
func isGitDir(dir string, entries []fs.DirEntry) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) })
	}
	return strings.EqualFold(filepath.Base(dir), ".git") ||
		has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

// existing returns the files at some paths below a prefix. One that ends in a slash stands for a folder's files.
func existing(prefix string, below []string) (paths []string) {
	for _, rest := range below {
		folder, isFolder := strings.CutSuffix(prefix+rest, "/")
		entries, err := safefs.ReadDir(folder)
		if (!isFolder || err != nil) && stampThrough(folder).Mode != 0 {
			paths = append(paths, folder)
		}
		for _, entry := range entries {
			if isFolder && !entry.IsDir() {
				paths = append(paths, folder+"/"+entry.Name())
			}
		}
	}
	return paths
}

// pendingRebase returns the list of a rebase that has commands left for `git rebase --continue` to run.
func pendingRebase(gitDir string) []string {
	path := gitDir + "/rebase-merge/git-rebase-todo"
	text, err := safefs.ReadFile(path, gitconfig.MaxSize)
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) > 0 && (words[0] == "exec" || words[0] == "x") {
			return []string{path}
		}
	}
	return nil
}

// stampThrough follows links, as the programs that run such a file do. It reads nothing.
// A link that leads out of the worker's sight stands for itself.
func stampThrough(path string) safefs.Stamp {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil && unix.Lstat(path, &st) != nil {
		return safefs.Stamp{}
	}
	return safefs.StampOf(&st)
}

// A Fingerprint changes when a sweep may have something new to find.
type Fingerprint map[string]safefs.Stamp

// Equal reports whether nothing has changed.
func (f Fingerprint) Equal(other Fingerprint) bool { return maps.Equal(f, other) }

// Fingerprint looks only at the repositories that a survey found, and so is quick.
func (s *State) Fingerprint(found *Survey) Fingerprint {
	stamps := Fingerprint{}
	for _, c := range s.candidates(found) {
		stamps[c.path] = c.stamp
	}
	return stamps
}
