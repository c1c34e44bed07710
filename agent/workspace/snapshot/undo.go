package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"

	"clawagent/agent/workspace/blob"
	"clawagent/internal/safefs"

	"golang.org/x/sys/unix"
)

// A Step takes one path back. Its Before is what is there now, and its After what was there before the session.
type Step struct {
	Change
	// Stays says why the path is beyond any undo, and Err why this one leaves it alone.
	Stays string
	Err   string
}

const changedSince = "it changed after the session ended; --force replaces it, and keeps a copy"

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// Plan returns the steps that take changes back. A path that is as it was needs none.
func Plan(workspace string, changes Changes, force bool) (steps []Step) {
	for _, c := range changes {
		now, err := look(workspace + "/" + c.Path)
		if err == nil && now.sameAs(c.Before) {
			continue
		}
		step := Step{Change: Change{Path: c.Path, Before: now, After: c.Before}, Err: textOf(err)}
		switch {
		case c.Before.Left != "":
			step.Stays = c.Before.Left
		case c.After.Mode.IsDir() && c.After.Left != "" && now.Mode != 0 &&
			(!c.Before.Mode.IsDir() || now.Mode == c.Before.Mode):
			step.Stays = c.After.Left
		case now.Left == leftLarge:
			step.Stays = leftLarge
		case err == nil && !force && !now.sameAs(c.After) && (!now.Mode.IsDir() || now.Mode != c.After.Mode):
			step.Err = changedSince
		}
		steps = append(steps, step)
	}
	return steps
}

// look describes what is at a path now.
func look(path string) (e Entry, err error) {
	e.Stamp, err = safefs.Lstat(path)
	switch {
	case safefs.Absent(err), err == nil && !e.Mode.IsFile() && !e.Mode.IsDir() && !e.Mode.IsLink(): // as in a scan
		return Entry{}, nil
	case e.Mode.IsLink():
		e.Data, err = safefs.Readlink(path)
	case e.Mode.IsFile() && e.Size > maxBytes:
		e.Left = leftLarge
	case e.Mode.IsFile():
		e.Data, err = blob.SumFile(path, e.Size)
		if errors.Is(err, fs.ErrPermission) {
			e.Left = leftUnread
			err = nil
		}
	}
	return e, err
}

// Due reports whether the step is to be carried out.
func (s *Step) Due() bool { return s.Stays == "" && s.Err == "" }

// Undo carries out the steps, and sets Err in those that fail. Before it changes
// anything it saves them under id, as the changes of the undo itself.
func (s Store) Undo(id, workspace string, steps []Step) error {
	unlock, err := s.lock(unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer unlock()
	for i := range steps {
		if step := &steps[i]; step.Due() && step.Before.Mode.IsFile() {
			step.Err = textOf(s.keep(workspace+"/"+step.Path, &step.Before))
		}
	}
	if err := s.saveSteps(id, steps); err != nil {
		return fmt.Errorf("nothing is undone, because what it would replace cannot be kept: %w", err)
	}
	// Folders are emptied before they are removed, made before they are filled, and get their modes last.
	each := func(order iter.Seq2[int, Step], do func(path string, c Change) error) {
		for i, step := range order {
			if step.Due() {
				steps[i].Err = textOf(do(workspace+"/"+step.Path, step.Change))
			}
		}
	}
	each(slices.Backward(steps), clearAway)
	each(slices.All(steps), s.putBack)
	each(slices.Backward(steps), setFolderMode)
	return s.saveSteps(id, steps)
}

func (s Store) saveSteps(id string, steps []Step) error {
	var changes Changes
	for _, step := range steps {
		if step.Due() {
			changes = append(changes, step.Change)
		}
	}
	return changesFormat.Save(s.changesPath(id), &changes)
}

// keep copies a file that is about to be replaced.
func (s Store) keep(path string, e *Entry) (err error) {
	if e.Left == leftUnread && safefs.Chmod(path, e.Mode.Perm()|0o400) == nil {
		defer func() { _ = safefs.Chmod(path, e.Mode.Perm()) }()
		e.Left = ""
	}
	if e.Data, err = s.blobs().PutFile(path, e.Size); err == nil {
		err = s.blobs().Sync(e.Data)
	}
	if err != nil {
		return fmt.Errorf("no copy of it can be kept (%w)", err)
	}
	return nil
}

// clearAway removes what cannot be replaced in one step.
func clearAway(path string, c Change) error {
	if c.Before.Mode == 0 || c.After.Mode != 0 && c.Before.Mode.IsDir() == c.After.Mode.IsDir() {
		return nil
	}
	err := safefs.Remove(path)
	if errors.Is(err, unix.ENOTEMPTY) {
		return errors.New("the folder still holds files that this undo does not remove")
	}
	return err
}

func (s Store) putBack(path string, c Change) error {
	if c.After.Mode == 0 {
		return nil
	}
	folder := path
	if !c.After.Mode.IsDir() {
		folder = filepath.Dir(path)
	}
	err := safefs.MkdirAll(folder)
	if safefs.Absent(err) || errors.Is(err, fs.ErrExist) {
		return errors.New("a link or a file has taken the place of its folder; undo that path too")
	}
	if err != nil || c.After.Mode.IsDir() {
		return err
	}
	return s.blobs().Restore(path, c.After.Mode, c.After.Data)
}

func setFolderMode(path string, c Change) error {
	if !c.After.Mode.IsDir() {
		return nil
	}
	return safefs.Chmod(path, c.After.Mode.Perm())
}
