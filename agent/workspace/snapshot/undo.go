package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"clawagent/agent/workspace/history"
	"clawagent/internal/safefs"

	"golang.org/x/sys/unix"
)

// Undo carries out a plan, and sets Err in the steps that fail. Before it changes anything it saves the plan under id,
// as the changes of the undo itself. So wherever it is cut short, it can be taken back or run again.
func (s Store) Undo(id, workspace string, p Plan) error {
	unlock, err := s.lock(unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.prepare(id, workspace, p); err != nil {
		return fmt.Errorf("nothing is undone, because what it would replace cannot be kept: %w", err)
	}
	// Folders are emptied before they are removed, made before they are filled, and get their modes last.
	each := func(order iter.Seq2[int, Step], do func(path string, c Change) error) {
		for i, step := range order {
			if step.Due() {
				p.Steps[i].Err = textOf(do(workspace+"/"+step.Path, step.Change))
			}
		}
	}
	each(slices.Backward(p.Steps), clearAway)
	each(slices.All(p.Steps), s.putBack)
	each(slices.Backward(p.Steps), setFolderMode)
	for _, r := range p.Repositories {
		err = errors.Join(err, s.history().Undo(id, r))
	}
	return err
}

func (s Store) prepare(id, workspace string, p Plan) error {
	if err := s.saveSteps(id, nil); err != nil {
		return err
	}
	removeDrafts(workspace, p)
	for i := range p.Steps {
		if step := &p.Steps[i]; step.Due() && step.Before.Mode.IsFile() {
			step.Err = textOf(s.keep(workspace+"/"+step.Path, &step.Before))
		}
	}
	keepMovesWhole(workspace, nil, p.Steps)
	c := course{Started: fileTime(), Folder: identify(workspace), Ended: true}
	for _, r := range p.Repositories {
		change := history.Change{Before: r.Now, After: r.Now}
		if r.Due() {
			room, _ := s.room()
			var err error
			if change, err = s.history().Prepare(r, min(room, maxBytes)); err != nil {
				return err
			}
		}
		c.Repositories = append(c.Repositories, change)
	}
	return cmp.Or(s.saveSteps(id, p.Steps), courseFormat.Save(s.historyPath(id), &c))
}

// Tidy removes the drafts of an undo that was cut short.
func (s Store) Tidy(workspace string, p Plan) {
	removeDrafts(workspace, p)
	if unlock, err := s.lock(unix.LOCK_EX | unix.LOCK_NB); err == nil { // or else pruning will
		defer unlock()
		s.blobs().RemoveDrafts()
		_ = os.RemoveAll(s.history().Scratch)
	}
}

func removeDrafts(workspace string, p Plan) {
	folders := map[string]bool{}
	for _, step := range p.Steps {
		folders[filepath.Dir(workspace+"/"+step.Path)] = true
	}
	for _, r := range p.Repositories {
		folders[r.Now.GitDir], folders[r.Now.Common+"/objects/pack"] = true, true
	}
	for dir := range folders {
		safefs.RemoveDrafts(dir)
	}
}

func (s Store) saveSteps(id string, steps []Step) error {
	var changes Changes
	for _, step := range steps {
		if step.Due() {
			changes = append(changes, Change{Path: step.Path, Before: step.Before, After: step.After})
		}
	}
	return changesFormat.Save(s.changesPath(id), &changes)
}

var errMeanwhile = errors.New("it has changed in the meantime; run the undo again")

// unchanged checks that a path still has what the plan found there.
func unchanged(path string, planned Entry) error {
	if stamp, _ := safefs.Lstat(path); stamp == planned.Stamp {
		return nil
	}
	if now, err := look(path); err != nil || !now.sameAs(planned) {
		return cmp.Or(err, errMeanwhile)
	}
	return nil
}

// keep copies a file that is about to be replaced.
func (s Store) keep(path string, e *Entry) error {
	if err := unchanged(path, *e); err != nil {
		return err
	}
	if e.Left == leftUnread && safefs.Chmod(path, e.Mode.Perm()|0o400) == nil {
		defer func() {
			_ = safefs.Chmod(path, e.Mode.Perm())
			e.Stamp, _ = safefs.Lstat(path)
		}()
		e.Left = ""
	}
	var err error
	if !s.blobs().Has(e.Data, e.Size) {
		if err = s.hasRoom([]unread{{path, e}}); err == nil {
			e.Data, err = s.blobs().PutFile(path, e.Size)
		}
	}
	if err == nil {
		err = s.blobs().Sync(e.Data)
	}
	if err != nil {
		return fmt.Errorf("no copy of it can be kept (%w)", err)
	}
	return nil
}

// clearedAway reports whether what is there cannot be replaced in one step.
func (c Change) clearedAway() bool {
	return c.Before.Mode != 0 && (c.After.Mode == 0 || c.Before.Mode.IsDir() != c.After.Mode.IsDir())
}

func clearAway(path string, c Change) error {
	if !c.clearedAway() {
		return nil
	}
	if err := unchanged(path, c.Before); err != nil {
		return err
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
	if c.clearedAway() {
		c.Before = Entry{}
	}
	if err := unchanged(path, c.Before); err != nil {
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
