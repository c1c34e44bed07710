package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"clawagent/agent/workspace/blob"
	"clawagent/agent/workspace/history"
	"clawagent/internal/safefs"
	"clawagent/sandbox/guard"

	"golang.org/x/sys/unix"
)

// A Plan is all that an undo is to do.
type Plan struct {
	Steps        []Step
	Repositories []history.Plan
}

// Due reports whether the plan changes anything.
func (p Plan) Due() bool {
	return slices.ContainsFunc(p.Steps, Step.Due) || slices.ContainsFunc(p.Repositories, history.Plan.Due)
}

// A Step takes one path back. Its Before is what is there now, and its After what was there before the session.
type Step struct {
	Change
	// Stays says why the path is beyond any undo, and Err why this one leaves it alone.
	Stays string
	Err   string
}

const (
	changedSince = "it changed after the session ended; --force replaces it, and keeps a copy"
	undated      = "the session was cut off, and this change cannot be dated to it; --force takes it back, and keeps a copy"
)

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// Plan returns what takes back a session's changes at or below some absolute paths or, with none, all that it changed,
// history too. It fails if the workspace is no longer the one that was recorded.
func (s Store) Plan(id, workspace string, paths []string, force bool) (p Plan, _ error) {
	unlock, err := s.lock(unix.LOCK_SH)
	if err != nil {
		return p, err
	}
	defer unlock()
	all, err := s.changes(id, workspace)
	if err != nil {
		return p, err
	}
	chosen, err := all.Select(workspace, paths)
	if err != nil {
		return p, err
	}
	c, err := s.course(id)
	if err != nil {
		return p, err
	}
	if c.Started != 0 && c.Folder != identify(workspace) && !force {
		return p, fmt.Errorf("%s is not the folder that was recorded, but another at its path; --force goes on all the same", workspace)
	}
	chosen, p.Steps = leaveMoves(workspace, chosen)
	for _, r := range c.Repositories {
		top := r.Before.Top
		if slices.ContainsFunc(p.Steps, func(move Step) bool { return move.From != "" && guard.Within(top, workspace+"/"+move.From) }) {
			continue
		}
		now, err := s.history().Read(r.After)
		touched := slices.ContainsFunc(chosen, func(c Change) bool { return guard.Within(workspace+"/"+c.Path, top) })
		if err == nil && (touched || paths == nil && len(r.Moves()) > 0) {
			err = r.Check(now, force)
		}
		if err != nil {
			return p, err
		}
		if paths != nil || r.Before.Gone() {
			continue
		}
		back, err := s.history().Plan(r, now, force)
		if err != nil {
			return p, fmt.Errorf("%w; to take back only files, name them after --", err)
		}
		p.Repositories = append(p.Repositories, back)
		chosen = slices.DeleteFunc(chosen, func(c Change) bool { return workspace+"/"+c.Path == r.Before.GitDir && c.After.Mode == 0 })
	}
	p.Steps = append(p.Steps, s.steps(workspace, chosen, force)...)
	keepMovesWhole(workspace, all, p.Steps)
	return p, nil
}

// Select returns the changes at or below some absolute paths, or all.
func (all Changes) Select(workspace string, paths []string) (Changes, error) {
	for _, path := range paths {
		if !slices.ContainsFunc(all, func(c Change) bool { return guard.Within(workspace+"/"+c.Path, path) }) {
			return nil, fmt.Errorf("it did not change %q; `clawagent report --all` lists what it did", path)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(c Change) bool {
		return paths != nil && !guard.WithinAny(workspace+"/"+c.Path, paths)
	}), nil
}

// leaveMoves takes out both ends of each move that carried something of which there is no copy. Moving it back would
// put what the session may have planted in it where that runs, unseen.
func leaveMoves(workspace string, changes Changes) (rest Changes, left []Step) {
	ends := map[string]bool{}
	inEnd := func(c Change) bool {
		path := c.Path
		for path != "." && !ends[path] {
			path = filepath.Dir(path)
		}
		return path != "."
	}
	for _, c := range changes {
		if c.Only && !inEnd(c) {
			ends[c.Path] = true
			if now, _ := safefs.Lstat(workspace + "/" + c.Path); now.Mode == 0 {
				continue
			}
			why := "it was moved here from " + cmp.Or(c.From, "outside the snapshot") + ", and there is no copy of all of it; move it back yourself"
			left = append(left, Step{Change: Change{Path: c.Path, Before: c.After, From: c.From}, Err: why})
		}
	}
	for _, step := range left {
		ends[step.From] = true
	}
	return slices.DeleteFunc(changes, inEnd), left
}

// steps has none for a path that is as it was.
func (s Store) steps(workspace string, changes Changes, force bool) (steps []Step) {
	for _, c := range changes {
		now, err := look(workspace + "/" + c.Path)
		if err == nil && now.sameAs(c.Before) {
			continue
		}
		step := Step{Change: Change{Path: c.Path, Before: now, After: c.Before, From: c.From}, Err: textOf(err)}
		switch {
		case c.Before.Left != "":
			step.Stays = c.Before.Left
		case c.After.Mode.IsDir() && c.After.Left != "" && now.Mode != 0 &&
			(!c.Before.Mode.IsDir() || now.Mode == c.Before.Mode):
			step.Stays = c.After.Left
		case now.Left == leftLarge:
			step.Stays = leftLarge
		case c.Before.Mode.IsFile() && !s.blobs().Has(c.Before.Data, c.Before.Size):
			step.Err = "its copy has been removed from the snapshots"
		case err != nil || force:
		case c.Undated:
			step.Err = undated
		case !c.left(now):
			step.Err = changedSince
		}
		steps = append(steps, step)
	}
	return steps
}

// left reports whether a path is as the change left it, or as an undo that was cut short would.
func (c Change) left(now Entry) bool {
	switch {
	case now.sameAs(c.After), now.Mode.IsDir() && now.Mode == c.After.Mode:
		return true
	case now.Mode == 0:
		return c.Before.Mode.IsDir() != c.After.Mode.IsDir()
	}
	return now.Mode.IsDir() && c.Before.Mode.IsDir() != c.After.Mode.IsDir()
}

// keepMovesWhole leaves a file where it was moved to, unless it comes back to where it was.
func keepMovesWhole(workspace string, all Changes, steps []Step) {
	at := map[string]*Step{}
	for i := range steps {
		at[steps[i].Path] = &steps[i]
	}
	was := map[string]Entry{}
	for _, c := range all {
		was[c.Path] = c.Before
	}
	comesBack := func(path string) bool {
		if step := at[path]; step != nil {
			return step.Due()
		}
		before, changed := was[path]
		now, _ := look(workspace + "/" + path)
		return !changed || now.sameAs(before)
	}
	for again := true; again; {
		again = false
		for i, step := range steps {
			if step.Due() && step.From != "" && !step.Before.Mode.IsDir() && !comesBack(step.From) {
				steps[i].Err, again = "it was moved here from "+step.From+", which this undo does not restore", true
			}
		}
	}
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
func (s Step) Due() bool { return s.Stays == "" && s.Err == "" }
