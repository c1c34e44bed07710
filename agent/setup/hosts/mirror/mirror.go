// Package mirror copies an agent host's set-up from the user's home into a project's, in one direction only.
//
// What the user has changed since the last copy replaces the project's version. All else stays as the
// sessions left it. The project's home is hostile and may be in use, so it is reached only through an os.Root.
package mirror

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"

	"clawagent/internal/atomicfile"
	"clawagent/internal/sys"
)

const recordVersion = 1

// A record is what was last copied, by its name in the project's home. It is kept out of the sessions' reach.
type record struct {
	Version  int                 `json:"version"`
	Files    map[string]string   `json:"files"` // the stamp of each one's original
	Settings map[string]snapshot `json:"settings"`
	Said     []string            `json:"said"`    // notes that the user has had
	Secrets  string              `json:"secrets"` // the edition of those that the files were searched for
}

// A snapshot is a settings file as it was copied.
type snapshot struct {
	Stamp string `json:"stamp"`
	Text  string `json:"text"`
}

// A Mirror is one refresh of one host's folder.
type Mirror struct {
	home   Home
	source Source
	path   string // of the record

	last, next record
	notes      []string
	entries    int   // looked at so far
	bytes      int64 // of those
}

// New starts a refresh. A record that is missing or damaged only means that all is copied anew.
func New(home Home, source Source, recordPath string) *Mirror {
	m := &Mirror{home: home, source: source, path: recordPath}
	text, _ := os.ReadFile(recordPath)
	if json.Unmarshal(text, &m.last) != nil || m.last.Version != recordVersion {
		m.last = record{}
	}
	m.next = record{Version: recordVersion, Files: map[string]string{}, Settings: map[string]snapshot{}}
	m.next.Said = m.last.Said
	m.next.Secrets = source.Secrets.edition
	return m
}

// Note tells the user something, unless an earlier refresh has.
func (m *Mirror) Note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !slices.Contains(m.next.Said, text) {
		m.next.Said = append(slices.Clip(m.next.Said), text)
		m.notes = append(m.notes, text)
	}
}

// Finish removes the copies of files that the user has removed, and returns the notes for the user.
func (m *Mirror) Finish() ([]string, error) {
	for name := range m.last.Files {
		if _, kept := m.next.Files[name]; !kept {
			m.home.removeWithEmptyParents(name)
		}
	}
	if reflect.DeepEqual(m.last, m.next) {
		return m.notes, nil
	}
	text, _ := json.Marshal(m.next)
	if err := os.MkdirAll(filepath.Dir(m.path), 0o700); err != nil {
		return nil, err
	}
	return m.notes, atomicfile.Write(m.path, text)
}

func stamp(info fs.FileInfo) string {
	st := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d %d %d", st.Ino, st.Size, sys.ChangeTime(st))
}

// A Home is a project's home folder.
type Home struct{ *os.Root }

func (h Home) has(name string) bool {
	_, err := h.Lstat(name)
	return err == nil
}

func (h Home) read(name string) ([]byte, error) {
	f, err := h.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadPlain(f)
}

// write replaces whatever a session has put at name, or in the place of a folder above it.
func (h Home) write(name string, text []byte, mode fs.FileMode) error {
	if err := h.makeFolder(filepath.Dir(name)); err != nil {
		return err
	}
	draft := name + "." + rand.Text()[:8] + atomicfile.Suffix
	f, err := h.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	err = errors.Join(err, f.Close())
	if info, _ := h.Lstat(name); err == nil && info != nil && info.IsDir() {
		err = h.setAside(name)
	}
	if err == nil {
		err = h.Rename(draft, name)
	}
	if err != nil {
		_ = h.Remove(draft)
	}
	return err
}

func (h Home) makeFolder(name string) error {
	if name == "." {
		return nil
	}
	if info, err := h.Stat(name); err == nil && info.IsDir() && info.Mode()&0o700 == 0o700 {
		return nil
	}
	if err := h.makeFolder(filepath.Dir(name)); err != nil {
		return err
	}
	info, err := h.Lstat(name)
	switch {
	case err != nil:
	case info.IsDir():
		return h.Chmod(name, 0o700)
	default:
		if err := h.setAside(name); err != nil {
			return err
		}
	}
	return h.Mkdir(name, 0o700)
}

// setAside keeps something that is in the way, under another name.
func (h Home) setAside(name string) error { return h.Rename(name, name+".broken-"+rand.Text()[:8]) }

func (h Home) removeWithEmptyParents(name string) {
	for name != "." && h.Remove(name) == nil {
		name = filepath.Dir(name)
	}
}

const maxFile = 64 << 20

// ReadPlain reads a file that a session may have swapped for a pipe, or for one without end.
func ReadPlain(f *os.File) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, fmt.Errorf("it is not a plain file of at most %d MiB", maxFile>>20)
	}
	return io.ReadAll(io.LimitReader(f, maxFile))
}
