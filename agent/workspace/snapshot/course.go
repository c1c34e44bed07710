package snapshot

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"clawagent/agent/workspace/history"
	"clawagent/sandbox/guard"
)

// A course is what is recorded of a session or an undo beside its files. The first release recorded none.
type course struct {
	Started      int64
	Folder       identity
	Repositories []history.Change // until it has ended, only how each was before
	Ended        bool
}

// begin records the repository that a workspace is in, and those at some folders below. It returns what it left out.
func (s Store) begin(id, workspace string, started int64, below []string) (left []Omission, _ error) {
	c := course{Started: started, Folder: identify(workspace)}
	for _, at := range s.locate(workspace, below) {
		r, err := s.record(at)
		if err != nil {
			path, _ := filepath.Rel(workspace, at.GitDir)
			left = append(left, Omission{path + "/", err.Error()})
		}
		if !r.Gone() {
			c.Repositories = append(c.Repositories, history.Change{Before: r})
		}
	}
	return left, courseFormat.Save(s.historyPath(id), &c)
}

// locate counts each repository once, though it may have more work trees in the workspace.
func (s Store) locate(workspace string, below []string) (found []history.Location) {
	for top := workspace; top != "/" && found == nil; top = filepath.Dir(top) {
		if at, ok := history.Locate(top); ok {
			found = append(found, at)
		}
	}
	slices.Sort(below)
	for _, top := range below {
		at, ok := history.Locate(top)
		if ok && at.GitDir == at.Common && !slices.ContainsFunc(found, func(f history.Location) bool { return f.Common == at.Common }) {
			found = append(found, at)
		}
	}
	return slices.DeleteFunc(found, func(at history.Location) bool { return guard.WithinAny(at.Common, s.Own) })
}

// record copies what the repository's latest record lacks. With an error, the refs may still be of use.
func (s Store) record(at history.Location) (history.Repository, error) {
	path := s.historyPath(fmt.Sprintf("%x", sha256.Sum256([]byte(at.Common))))
	var latest history.Repository
	if c, _ := courseFormat.Load(path); len(c.Repositories) > 0 {
		latest = c.Repositories[0].Before
	}
	latest.Location = at
	r, err := s.history().Read(latest)
	if err == nil && r.Gone() {
		err = errors.New("its refs are not kept in files")
	}
	if err != nil {
		return history.Repository{}, err
	}
	room, _ := s.room()
	if err := s.history().Keep(&r, latest, min(room, maxBytes)); err != nil {
		return r, fmt.Errorf("its objects are not copied: %w", err)
	}
	_ = courseFormat.Save(path, &course{Repositories: []history.Change{{Before: r}}}) // or else the next one copies more
	return r, nil
}

// History returns what a session did to its repositories or, until Finish, what has been done so far.
func (s Store) History(id string) ([]history.Change, error) {
	unlock, err := s.lock(unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer unlock()
	c, err := s.course(id)
	return c.Repositories, err
}

func (s Store) course(id string) (*course, error) {
	c, err := courseFormat.Load(s.historyPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	for i := 0; i < len(c.Repositories) && !c.Ended && err == nil; i++ {
		c.Repositories[i], err = s.history().Since(c.Repositories[i].Before, cmp.Or(s.Until, math.MaxInt64))
	}
	return c, err
}

func (s Store) end(id string) error {
	c, err := s.course(id)
	if err != nil || c.Started == 0 {
		return err
	}
	c.Ended = true
	return courseFormat.Save(s.historyPath(id), c)
}
