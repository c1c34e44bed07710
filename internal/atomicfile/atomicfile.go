// Package atomicfile replaces a file so that it is never seen half written.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Suffix ends the name of a draft, which a crash can leave behind. The name starts with that of its file.
const Suffix = ".new"

// Write leaves the old file or the new one, whenever the power fails.
// It follows a link and keeps the mode. A new file or folder is private.
func Write(path string, content []byte) error {
	d, err := NewDraft(path, content)
	if err != nil {
		return err
	}
	defer d.Close()
	if err := d.file.Sync(); err != nil {
		return err
	}
	if err := d.Commit(); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(d.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// WriteUnsynced is Write for state that need not outlast a power failure. It does not wait for the disk.
func WriteUnsynced(path string, content []byte) error {
	d, err := NewDraft(path, content)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Commit()
}

// A Draft is a file's next content. It lets the slow part of a write happen outside a lock.
type Draft struct {
	path string
	file *os.File
}

// NewDraft writes content beside path. The caller must call Close.
func NewDraft(path string, content []byte) (*Draft, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*"+Suffix)
	if err != nil {
		return nil, err
	}
	d := &Draft{path, file}
	_, err = file.Write(content)
	if old, statErr := os.Stat(path); statErr == nil {
		err = errors.Join(err, file.Chmod(old.Mode().Perm()))
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Commit puts the draft in the file's place.
func (d *Draft) Commit() error { return os.Rename(d.file.Name(), d.path) }

// Close drops the draft, unless it was committed.
func (d *Draft) Close() {
	_ = d.file.Close()
	_ = os.Remove(d.file.Name())
}
