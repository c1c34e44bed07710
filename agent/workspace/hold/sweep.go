package hold

import (
	"crypto/rand"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/internal/safefs"
)

// maxHeldBytes bounds what one session can have copied out. Beyond it, files are renamed where they are.
const maxHeldBytes = 256 << 20

// Sweep holds, or names, all that has changed since the session began.
func (s *State) Sweep(found *Survey) { s.sweep(found, false) }

func (s *State) sweep(found *Survey, last bool) {
	s.Named = nil
	for _, c := range s.candidates(found) {
		f := Finding{Path: c.path, What: string(c.role), Item: c.read()}
		switch {
		case f.Item == s.Base[c.path], slices.ContainsFunc(s.Trusted, f.same), s.harmless(c, found, last):
		case c.role == configRole && s.sweepConfig(c) == nil:
		case !s.Hold, s.Tracked[c.path]:
			s.Named = append(s.Named, f)
		default:
			s.moveAside(f)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(s.Base)) {
		gitDir, _, isHook := strings.Cut(path, "/hooks/")
		if _, err := safefs.Lstat(path); isHook && safefs.Absent(err) && slices.Contains(found.GitDirs, gitDir) {
			s.Named = append(s.Named, Finding{Path: path, What: "a git hook of yours that was removed"})
		}
	}
	s.nameChanged(found.Others, "another program may run it")
	s.nameChanged(found.Closed, "a folder that cannot be searched for hooks")
}

func (s *State) nameChanged(paths []string, what string) {
	for _, path := range paths {
		named := slices.ContainsFunc(s.Named, func(f Finding) bool { return f.Path == path })
		if stamp, known := s.Stamps[path]; !named && (!known || stamp != stampThrough(path)) {
			s.Named = append(s.Named, Finding{Path: path, What: what})
		}
	}
}

// harmless knows the files of `git worktree add` and of submodules, which lead only to repositories that are swept.
func (s *State) harmless(c candidate, found *Survey, last bool) bool {
	switch c.role {
	case reachedRole: // a new work tree has the user's own tracked hooks
		item := c.read()
		return slices.ContainsFunc(slices.Collect(maps.Keys(s.Tracked)), func(path string) bool {
			return s.Base[path] == item && filepath.Base(path) == filepath.Base(c.path) && s.Base[c.path] == Item{}
		})
	case commonRole:
		text, err := safefs.ReadFile(c.path, 16)
		worktrees := filepath.Dir(filepath.Dir(c.path))
		return err == nil && string(text) == "../..\n" && filepath.Base(worktrees) == "worktrees" &&
			slices.Contains(found.GitDirs, filepath.Dir(worktrees))
	case pointerRole:
		target := pointedTo(c.path)
		if _, err := safefs.Lstat(target); err == nil || target != "" && !s.inside(target) {
			return s.inside(target)
		}
		// It leads nowhere from here, but may from the user's shell, as /proc/self/cwd does. Some tools write empty ones.
		return !last || c.stamp.Mode.IsFile() && c.stamp.Size == 0
	}
	return false
}

// moveAside takes a file out of git's way, and puts back the one that it replaced.
func (s *State) moveAside(f Finding) {
	base, hadOne := s.Base[f.Path]
	var err error
	if s.copyOut(&f) {
		err = safefs.Remove(f.Path)
	} else {
		// A rename needs no room, and git runs no sample.
		f.Beside = filepath.Base(f.Path)
		f.Beside = f.Beside[:min(len(f.Beside), 200)] + ".held-" + rand.Text()[:8] + ".sample"
		err = safefs.Rename(f.Path, f.Beside)
	}
	if safefs.Absent(err) {
		return
	} else if err != nil {
		f.What += fmt.Sprintf(", which could not be moved aside (%v)", err)
		s.Named = append(s.Named, f)
		return
	}
	if hadOne {
		if err := s.baseStore().Restore(f.Path, base.Mode, base.Data); err != nil {
			f.What += fmt.Sprintf("; yours could not be put back (%v)", err)
		}
	}
	s.addHeld(f)
}

func (s *State) copyOut(f *Finding) bool {
	if f.Item.Data == "" || s.HeldBytes+f.Item.Size > maxHeldBytes {
		return false
	}
	s.HeldBytes += f.Item.Size + 4<<10
	if f.Item.Mode.IsLink() {
		return true
	}
	sum, err := s.heldStore().PutFile(f.Path, f.Item.Size)
	if err != nil || s.heldStore().Sync(sum) != nil {
		return false
	}
	f.Item.Data = sum
	return true
}

// addHeld keeps each version once, the latest last.
func (s *State) addHeld(findings ...Finding) {
	for _, f := range findings {
		s.Held = slices.DeleteFunc(s.Held, func(old Finding) bool { return old.Beside == "" && f.same(old) })
		s.Held = append(s.Held, f)
	}
}
