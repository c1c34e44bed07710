package hosts

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"clawagent/internal/atomicfile"
)

const maxFile = 4 << 20

// An edit collects changes to the files in a host's folder, so that none is
// made until all are known to work.
type edit struct {
	dir     string
	changes []change
}

type change struct{ name, text string }

func (e *edit) path(name string) string { return filepath.Join(e.dir, name) }

// read returns "" for a file that does not exist. A session can write to the
// folder, so the file may be anything.
func (e *edit) read(name string) (string, error) {
	f, err := os.OpenFile(e.path(name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return "", fmt.Errorf("%s is not a plain file of at most %d MiB; move it aside", f.Name(), maxFile>>20)
	}
	text, err := io.ReadAll(io.LimitReader(f, maxFile))
	return string(text), err
}

// write sets a file's text. An empty text removes the file.
func (e *edit) write(name, text string) { e.changes = append(e.changes, change{name, text}) }

func (e *edit) commit() (changed []string, err error) {
	for _, c := range e.changes {
		if old, err := e.read(c.name); err == nil && old == c.text {
			continue
		}
		path := e.path(c.name)
		if c.text == "" && !isLink(path) {
			if err := os.Remove(path); err != nil {
				return changed, err
			}
			if dir := filepath.Dir(path); dir != e.dir {
				_ = syscall.Rmdir(dir) // if it is empty
			}
		} else if err := atomicfile.Write(path, []byte(c.text)); err != nil {
			return changed, fmt.Errorf("cannot save %s: %w", path, err)
		}
		changed = append(changed, path)
	}
	return changed, nil
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}
