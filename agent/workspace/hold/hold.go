// Package hold finds what a session leaves for git, an editor or an agent host to run outside it.
// What git would run by itself, and `git diff` does not show, it can move aside and put back.
//
// It guards nothing with mounts. It compares the folders with how they were when the session began.
package hold

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"clawagent/agent/workspace/blob"
	"clawagent/internal/safefs"
	"clawagent/sandbox/guard"
)

const (
	maxItem = 64 << 20
	// patience bounds the search for nested repositories in a session that holds nothing.
	patience = 250 * time.Millisecond
)

// A State is all that is known of one session's folders. It is saved with its receipt, and its paths are absolute.
type State struct {
	Dir     string // where its copies are kept
	Roots   []string
	Skip    []string // folders that are not searched
	Hold    bool     // or else findings are only named
	Shallow bool     // the search took too long, so it stays at the top of each root
	Based   bool     // Base has been taken

	Base     map[string]Item         // what git would run when the session began
	Reached  []string                // other paths that those hooks and settings lead to
	HookDirs []string                // the relative values of core.hooksPath, which hold in new work trees too
	Tracked  map[string]bool         // the reached files that git had then, so that `git diff` shows a change
	Stamps   map[string]safefs.Stamp // of the files that other programs run, and of folders that cannot be listed
	Trusted  []Finding               // what a person has accepted since

	Held      []Finding
	HeldBytes int64
	Named     []Finding // at the last sweep
}

// An Item is what is at a path.
type Item struct {
	Mode safefs.Mode
	Size int64
	Data string // a file's sum, or a link's target
	// Unread tells the versions of a file that cannot be read apart.
	Unread safefs.Stamp
}

// A Finding is a file, or one key of a config file, that would run outside.
type Finding struct {
	Path   string
	What   string
	Item   Item // of a file
	Key    string
	Values []string

	Beside   string // its name in its own folder, if it could not be copied out
	Accepted bool
}

func (f Finding) same(other Finding) bool {
	return f.Path == other.Path && f.Item == other.Item && f.Key == other.Key && slices.Equal(f.Values, other.Values)
}

func (s *State) baseStore() blob.Store { return blob.Store(s.Dir + "/base") }
func (s *State) heldStore() blob.Store { return blob.Store(s.Dir + "/held") }

// Begin notes how the folders are before a session.
func Begin(dir, workspace string, write, skip []string, hold bool) (*State, *Survey) {
	s := &State{Dir: dir, Skip: skip, Hold: hold, Base: map[string]Item{}, Stamps: map[string]safefs.Stamp{}}
	s.Tracked = map[string]bool{}
	if workspace != "" {
		s.addRoot(workspace)
		s.addRoot(commonDir(workspace))
	}
	for _, folder := range write {
		if info, err := os.Stat(folder); err == nil && info.IsDir() {
			s.addRoot(guard.Real(folder))
		}
	}
	var deadline time.Time
	if !hold {
		deadline = time.Now().Add(patience)
	}
	found := s.survey(deadline, false)
	if found.late {
		s.Shallow = true
		found = s.survey(time.Time{}, false)
	}
	for _, path := range slices.Concat(found.others, found.closed) {
		s.Stamps[path] = stampThrough(path)
	}
	s.findReached(found)
	for _, c := range s.candidates(found) {
		item := c.read()
		if item.Mode.IsFile() && item.Data != "" {
			_, _ = s.baseStore().PutFile(c.path, item.Size) // without it, a changed file is held but not replaced
		}
		s.Base[c.path] = item
		if c.role == reachedRole && tracked(c.path) {
			s.Tracked[c.path] = true
		}
	}
	s.Based = true
	return s, found
}

// Follow takes over what a running session knows of the folders that both have.
// Otherwise a hook that it has just planted would pass for the user's own.
func (s *State) Follow(older *State, found *Survey) {
	if !older.Hold {
		return
	}
	for _, c := range older.candidates(found) {
		if older.inside(c.path) {
			delete(s.Base, c.path)
		}
	}
	for path, item := range older.Base {
		if !s.inside(path) {
			continue
		}
		s.Base[path] = item
		if item.Mode.IsFile() && item.Data != "" {
			_, _ = s.baseStore().PutFile(guard.Real(older.baseStore().Path(item.Data)), item.Size)
		}
	}
	s.Trusted = append(s.Trusted, older.Trusted...)
}

func (s *State) addRoot(path string) {
	if path != "" && !s.inside(path) {
		s.Roots = append(s.Roots, path)
	}
}

func (s *State) inside(path string) bool {
	return slices.ContainsFunc(s.Roots, func(root string) bool { return guard.Within(path, root) })
}

// End makes the last sweep, and lets go of what only sweeps need.
func (s *State) End() {
	s.sweep(s.survey(time.Time{}, s.Hold), true)
	s.Base = nil
	s.Stamps = nil
	s.Trusted = nil
}

// Tidy removes the copies that only sweeps need, once the state after End is saved.
func (s *State) Tidy() { _ = os.RemoveAll(string(s.baseStore())) }

// Waiting returns what is held and has not been accepted.
func (s *State) Waiting() []Finding {
	return slices.DeleteFunc(slices.Clone(s.Held), func(f Finding) bool { return f.Accepted })
}

// A candidate is a path that git reads to learn what to run.
type candidate struct {
	path  string
	role  role
	stamp safefs.Stamp
}

type role string

const (
	hookRole    role = "a git hook"
	configRole  role = "a git config"
	commonRole  role = "makes git use another folder's hooks and config"
	pointerRole role = "makes git use a repository outside the workspace"
	reachedRole role = "run or read by git, through its hooks or config"
)

func (c candidate) read() Item {
	item := Item{Mode: c.stamp.Mode}
	var err error
	switch {
	case item.Mode.IsLink():
		item.Data, err = safefs.Readlink(c.path)
	case item.Mode.IsFile():
		item.Size = c.stamp.Size
		item.Data, err = sum(c.path, item.Size)
	}
	if err != nil {
		item.Data = ""
		item.Unread = c.stamp
	}
	return item
}

func sum(path string, size int64) (string, error) {
	if size > maxItem {
		return "", fmt.Errorf("%s is too large", path)
	}
	file, err := safefs.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return blob.Sum(io.LimitReader(file, size))
}

// candidates lists what is now in the places that git looks in.
func (s *State) candidates(found *Survey) (list []candidate) {
	seen := map[string]bool{}
	add := func(path string, r role) (isDir bool) {
		stamp, err := safefs.Lstat(path)
		if err == nil && !stamp.Mode.IsDir() && !seen[path] {
			seen[path] = true
			list = append(list, candidate{path, r, stamp})
		}
		return stamp.Mode.IsDir()
	}
	var addHooks func(path string)
	addHooks = func(path string) {
		if !add(path, hookRole) {
			return
		}
		entries, _ := safefs.ReadDir(path)
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) != ".sample" {
				addHooks(path + "/" + entry.Name())
			}
		}
	}
	for _, dir := range found.gitDirs {
		add(dir+"/config", configRole)
		add(dir+"/config.worktree", configRole)
		add(dir+"/commondir", commonRole)
		addHooks(dir + "/hooks")
	}
	for _, path := range found.pointers {
		add(path, pointerRole)
	}
	for _, path := range slices.Concat(s.Reached, s.hookDirsIn(found)) {
		for _, file := range s.filesAt(path) {
			add(file, reachedRole)
		}
	}
	return list
}
