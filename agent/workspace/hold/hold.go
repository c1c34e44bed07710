// Package hold finds what a session leaves for git, an editor or an agent host to run outside it.
// What git would run by itself, and `git diff` does not show, it can move aside and put back.
//
// It guards nothing with mounts. It compares the folders with how they were when the session began.
package hold

import (
	"errors"
	"io/fs"
	"os"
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
	Skip    []string // what is hidden from the session, and so not searched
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

// New returns the state of a session that has yet to Begin. To find its folders, it reads only the line by which
// a .git file names a repository. All of a State's other work is for a worker that sees its Roots and Folders.
func New(dir, workspace string, write, skip []string, hold bool) *State {
	s := &State{Dir: dir, Skip: skip, Hold: hold}
	if workspace != "" {
		s.addRoot(workspace)
		s.addRoot(commonDir(workspace))
	}
	for _, folder := range write {
		if info, err := os.Stat(folder); err == nil && info.IsDir() {
			s.addRoot(guard.Real(folder))
		}
	}
	return s
}

// Folders returns where the copies are kept.
func (s *State) Folders() []string { return []string{string(s.baseStore()), string(s.heldStore())} }

// Begin notes how the folders are before a session. global has the texts of the user's own git configs.
func (s *State) Begin(global [][]byte) *Survey {
	s.Base, s.Stamps, s.Tracked = map[string]Item{}, map[string]safefs.Stamp{}, map[string]bool{}
	var deadline time.Time
	if !s.Hold {
		deadline = time.Now().Add(patience)
	}
	found := s.survey(deadline, false)
	if found.late {
		s.Shallow = true
		found = s.survey(time.Time{}, false)
	}
	for _, path := range slices.Concat(found.Others, found.Closed) {
		s.Stamps[path] = stampThrough(path)
	}
	s.findReached(found, global)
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
	return found
}

// Follow takes over what a running session knows of the folders that both have.
// Otherwise a hook that it has just planted would pass for the user's own.
func (s *State) Follow(older *State, found *Survey) {
	for _, c := range older.candidates(found) {
		if older.inside(c.path) {
			delete(s.Base, c.path)
		}
	}
	for path, item := range older.Base {
		if s.inside(path) {
			s.Base[path] = item
		}
	}
	s.Trusted = append(s.Trusted, older.Trusted...)
}

// ShareCopies gives the state a running session's copies of the files that Follow takes over.
func (s *State) ShareCopies(older *State) error {
	copies, err := os.ReadDir(string(older.baseStore()))
	for _, c := range copies {
		if failed := os.Link(older.baseStore().Path(c.Name()), s.baseStore().Path(c.Name())); !errors.Is(failed, fs.ErrExist) {
			err = errors.Join(err, failed)
		}
	}
	return err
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
