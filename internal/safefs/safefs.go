// Package safefs reads and changes files in folders that a session can write. Unless a function says otherwise,
// its paths are absolute and clean, and the kernel refuses a link in any part of one. So a session cannot lead a call elsewhere, even while it runs.
package safefs

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"clawagent/internal/sys"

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

func open(path string, flags int) (int, error) {
	fd, err := sys.OpenAt(unix.AT_FDCWD, path, flags, sys.NoLinks)
	return fd, about(path, err)
}

func about(path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "at", Path: path, Err: err}
}

// Lstat describes what is at path, which may itself be a link.
func Lstat(path string) (Stamp, error) {
	fd, err := open(path, sys.PathOnly|unix.O_NOFOLLOW)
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
	f, target, err := LinkIn(nil, path, sys.NoLinks)
	if err != nil {
		return "", err
	}
	_ = f.Close()
	if target == "" {
		return "", about(path, unix.EINVAL)
	}
	return target, nil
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
