package webhook

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"clawagent/internal/atomicfile"
	"clawagent/sandbox/guard"
)

// A store is a folder with one file for each run. It leaves other files alone.
type store string

const (
	suffix = ".json"
	// maxUnfinished is more than the state of a run takes before it has output.
	maxUnfinished = 1 << 10
)

func (s store) path(id string) string { return filepath.Join(string(s), id+suffix) }

// prepare makes the folder private, since its listing gives away the ids.
func (s store) prepare() error {
	dir := string(s)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	} else if guard.Shared(guard.Real(dir)) {
		return fmt.Errorf("%s is public or holds your home, so it cannot be hidden from sessions", dir)
	}
	return os.Chmod(dir, 0o700)
}

func (s store) save(st state) error {
	return hideID(atomicfile.Write(s.path(st.ID), st.encode()), st.ID)
}

func (s store) load(id string) (st state, err error) {
	text, err := os.ReadFile(s.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return st, fs.ErrNotExist
	} else if err == nil {
		st, err = decode(text)
	}
	st.ID = id
	if err != nil {
		err = hideID(fmt.Errorf("run %s: %w", id, err), id)
	}
	return st, err
}

func (s store) remove(id string) { _ = os.Remove(s.path(id)) }

// hideID makes an error fit for a log.
func hideID(err error, id string) error {
	if err == nil {
		return nil
	}
	return errors.New(strings.ReplaceAll(err.Error(), id, short(id)+"…"))
}

type entry struct {
	id string
	fs.FileInfo
}

// list returns the runs' files that end in ext, newest first.
func (s store) list(ext string) (entries []entry) {
	files, _ := os.ReadDir(string(s))
	for _, file := range files {
		if id, _, ok := strings.Cut(file.Name(), suffix); ok && validID(id) && strings.HasSuffix(file.Name(), ext) {
			if info, err := file.Info(); err == nil {
				entries = append(entries, entry{id, info})
			}
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return b.ModTime().Compare(a.ModTime()) })
	return entries
}

// abandoned clears away half-written files, and returns the runs that an earlier daemon left unfinished.
func (s store) abandoned() (states []state) {
	for _, e := range s.list(atomicfile.Suffix) {
		_ = os.Remove(filepath.Join(string(s), e.Name()))
	}
	for _, e := range s.list(suffix) {
		if e.Size() <= maxUnfinished {
			if st, err := s.load(e.id); err == nil && st.Status == running {
				states = append(states, st)
			}
		}
	}
	return states
}

// prune keeps the newest finished runs, and returns how soon the oldest of them is due.
func (s store) prune(retention time.Duration, keep int, unfinished func(id string) bool) (next time.Duration) {
	next = retention
	for _, e := range s.list(suffix) {
		switch left := retention - time.Since(e.ModTime()); {
		case unfinished(e.id):
		case left > 0 && keep > 0:
			keep--
			next = left
		default:
			s.remove(e.id)
		}
	}
	return next
}
