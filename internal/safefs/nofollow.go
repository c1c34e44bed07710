// Package safefs reads and changes files in folders that a session can write. Its paths are absolute and clean.
// The kernel refuses a link in any part of one, so a session cannot lead a call elsewhere, even while it runs.
package safefs

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// A Mode is a file's type and permissions, as stat gives them. Zero means that there is no file.
type Mode uint32

// Type returns the type alone.
func (m Mode) Type() Mode { return m & unix.S_IFMT }

// Perm returns the permissions alone.
func (m Mode) Perm() uint32 { return uint32(m) & 0o7777 }

// IsDir reports whether it is a folder.
func (m Mode) IsDir() bool { return m.Type() == unix.S_IFDIR }

// IsFile reports whether it is a regular file.
func (m Mode) IsFile() bool { return m.Type() == unix.S_IFREG }

// IsLink reports whether it is a symbolic link.
func (m Mode) IsLink() bool { return m.Type() == unix.S_IFLNK }

// A Stamp changes whenever its file does. It has the ctime, which unlike the mtime cannot be set.
type Stamp struct {
	Mode  Mode
	Size  int64
	Inode uint64
	Ctime int64
}

// StampOf returns the stamp in the result of a stat.
func StampOf(st *unix.Stat_t) Stamp { return Stamp{Mode(st.Mode), st.Size, st.Ino, st.Ctim.Nano()} }

// Absent reports whether an error means that nothing is at a path, short of following a link.
func Absent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

func open(path string, flags uint64) (int, error) {
	how := unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	for {
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
		if err != unix.EINTR {
			return fd, about(path, err)
		}
	}
}

func about(path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "at", Path: path, Err: err}
}

// Lstat describes what is at path, which may itself be a link.
func Lstat(path string) (Stamp, error) {
	fd, err := open(path, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return Stamp{}, err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	err = unix.Fstat(fd, &st)
	return StampOf(&st), about(path, err)
}

// Readlink returns a link's target.
func Readlink(path string) (string, error) {
	fd, err := open(path, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(fd, "", target[:])
	return string(target[:max(n, 0)]), about(path, err)
}

// Open opens a regular file for reading. It does not wait for a pipe that was put in its place.
func Open(path string) (*os.File, error) {
	fd, err := open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || !Mode(st.Mode).IsFile() {
		_ = unix.Close(fd)
		return nil, about(path, errors.New("not a regular file"))
	}
	return os.NewFile(uintptr(fd), path), nil
}

// ReadFile returns the content of a regular file of at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(content)) > limit {
		return nil, about(path, unix.EFBIG)
	}
	return content, err
}

// OpenDir opens a folder to list it.
func OpenDir(path string) (*os.File, error) {
	fd, err := open(path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// ReadDir lists a folder, in no order.
func ReadDir(path string) ([]fs.DirEntry, error) {
	dir, err := OpenDir(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(-1)
}

// Chmod sets the permissions of a file or folder.
func Chmod(path string, perm uint32) error {
	fd, err := open(path, unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return about(path, chmod(fd, perm))
}

// chmod works on an O_PATH descriptor, which fchmod does not.
func chmod(fd int, perm uint32) error { return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), perm) }

// inFolder makes a change in path's folder, even if that was made read-only to prevent it.
func inFolder(path string, change func(dir int, name string) error) error {
	dir, err := open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	var st unix.Stat_t
	if unix.Fstat(dir, &st) == nil && st.Mode&0o300 != 0o300 {
		perm := Mode(st.Mode).Perm()
		_ = chmod(dir, perm|0o300)
		defer func() { _ = chmod(dir, perm) }()
	}
	return about(path, change(dir, filepath.Base(path)))
}

// Remove removes a file, a link or an empty folder.
func Remove(path string) error {
	return inFolder(path, func(dir int, name string) error {
		err := unix.Unlinkat(dir, name, 0)
		if err == unix.EISDIR {
			err = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
		}
		return err
	})
}

// Rename gives a file another name in its folder.
func Rename(path, newName string) error {
	return inFolder(path, func(dir int, name string) error { return unix.Renameat(dir, name, dir, newName) })
}

// MkdirAll makes a folder and its missing parents.
func MkdirAll(path string) error {
	stamp, err := Lstat(path)
	if err == nil && stamp.Mode.IsDir() {
		return nil
	}
	if errors.Is(err, unix.ENOENT) {
		err = MkdirAll(filepath.Dir(path))
	}
	if err != nil {
		return err
	}
	return inFolder(path, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o755) })
}

// replace puts what create makes in path's place, in one step. Other hard links to the old file stay as they are.
func replace(path string, create func(dir int, draft string) error) error {
	return inFolder(path, func(dir int, name string) error {
		draft := ".clawagent-" + rand.Text() + ".sample" // as in a hooks folder, where git runs no such file
		err := create(dir, draft)
		if err == nil {
			err = unix.Renameat(dir, draft, dir, name)
		}
		if err != nil {
			_ = unix.Unlinkat(dir, draft, 0)
		}
		return err
	})
}

// Symlink puts a link at path.
func Symlink(path, target string) error {
	return replace(path, func(dir int, draft string) error { return unix.Symlinkat(target, dir, draft) })
}

// WriteFile puts a file at path.
func WriteFile(path string, perm uint32, content io.Reader) error {
	return replace(path, func(dir int, draft string) error {
		fd, err := unix.Openat(dir, draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), path)
		_, err = io.Copy(file, content)
		return errors.Join(err, unix.Fchmod(fd, perm), file.Close())
	})
}
