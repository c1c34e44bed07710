// Package blob keeps the contents of files in a private folder, each under its SHA-256.
package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"clawagent/internal/safefs"

	"golang.org/x/sys/unix"
)

// A Store is the path of the folder. It is made when it is first written.
type Store string

// Sum returns the name that some content has in a store.
func Sum(content io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Path returns where a blob is.
func (s Store) Path(sum string) string { return string(s) + "/" + sum }

// Has reports whether a blob is there. The size shows one that a power failure cut short.
func (s Store) Has(sum string, size int64) bool {
	var st unix.Stat_t
	return sum != "" && unix.Stat(s.Path(sum), &st) == nil && st.Size == size
}

// Put stores content, unless it is there, and returns its sum.
func (s Store) Put(content *io.SectionReader) (string, error) {
	sum, err := Sum(content)
	if err != nil {
		return "", err
	}
	if s.Has(sum, content.Size()) {
		return sum, nil
	}
	draft, err := os.CreateTemp(string(s), "draft")
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(string(s), 0o700) == nil {
		draft, err = os.CreateTemp(string(s), "draft")
	}
	if err != nil {
		return "", err
	}
	// The file may have changed since, so the name comes from what is written.
	sum, err = Sum(io.TeeReader(io.NewSectionReader(content, 0, content.Size()), draft))
	err = errors.Join(err, draft.Close())
	if err == nil {
		err = os.Rename(draft.Name(), s.Path(sum))
	}
	if err != nil {
		_ = os.Remove(draft.Name())
		return "", err
	}
	return sum, nil
}

// PutFile stores the first size bytes of a file in a workspace.
func (s Store) PutFile(path string, size int64) (string, error) {
	file, err := safefs.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return s.Put(io.NewSectionReader(file, 0, size))
}

// Unreadable reports whether an error of PutFile is about the file, and not about the store.
func Unreadable(err error, path string) bool {
	failed, ok := errors.AsType[*fs.PathError](err)
	return ok && failed.Path == path
}

// Adopt moves a file of our own, on the same file system, into the store.
func (s Store) Adopt(path string) (sum string, size int64, err error) {
	stamp, err := safefs.Lstat(path)
	if err == nil {
		sum, err = SumFile(path, stamp.Size)
	}
	if err == nil {
		err = errors.Join(os.MkdirAll(string(s), 0o700), os.Rename(path, s.Path(sum)))
	}
	return sum, stamp.Size, err
}

// RemoveDrafts removes what a Put that was killed has left. No other may be running.
func (s Store) RemoveDrafts() {
	entries, _ := os.ReadDir(string(s))
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), "draft") {
			_ = os.Remove(s.Path(e.Name()))
		}
	}
}

// Sync puts a blob on the disk, so that its original may be removed.
func (s Store) Sync(sum string) error {
	for _, path := range []string{s.Path(sum), filepath.Dir(s.Path(sum))} {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Open opens a blob, having checked that it is whole.
func (s Store) Open(sum string) (*os.File, error) {
	file, err := os.Open(s.Path(sum))
	if err != nil {
		return nil, fmt.Errorf("its copy is gone (%w)", err)
	}
	found, err := Sum(file)
	if err == nil && found != sum {
		err = fmt.Errorf("its copy %s is damaged", s.Path(sum))
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// Read returns a blob's content.
func (s Store) Read(sum string) ([]byte, error) {
	file, err := s.Open(sum)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// Restore puts a file or a link at a path in a workspace. data is the file's sum, or the link's target.
func (s Store) Restore(path string, mode safefs.Mode, data string) error {
	if mode.IsLink() {
		return safefs.Symlink(path, data)
	}
	file, err := s.Open(data)
	if err != nil {
		return err
	}
	defer file.Close()
	return safefs.WriteFile(path, mode.Perm(), file)
}

// SumFile is Sum for the first size bytes of a file in a workspace.
func SumFile(path string, size int64) (string, error) {
	file, err := safefs.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return Sum(io.LimitReader(file, size))
}
