package safefs

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"clawagent/internal/sys"
)

// Handle opens a path only to refer to it, as for a mount. Whatever is renamed later, it stays the same file.
func Handle(path string) (*os.File, error) { return HandleIn(nil, path, sys.NoLinks) }

// HandleIn is Handle for a path that starts from a folder, such as a sandbox's root, and is resolved within some limits.
func HandleIn(dir *os.File, path string, how sys.Resolve) (*os.File, error) {
	return handle(dir, path, 0, how)
}

// LinkIn is HandleIn for a path that may end in a link. It refers to the link itself, whose target it also returns.
func LinkIn(dir *os.File, path string, how sys.Resolve) (f *os.File, target string, err error) {
	if f, err = handle(dir, path, unix.O_NOFOLLOW, how); err != nil {
		return nil, "", err
	}
	var text [unix.PathMax]byte
	n, _ := unix.Readlinkat(sys.Descriptor(f), "", text[:])
	return f, string(text[:max(n, 0)]), nil
}

func handle(dir *os.File, path string, flags int, how sys.Resolve) (*os.File, error) {
	from := unix.AT_FDCWD
	if dir != nil {
		from = sys.Descriptor(dir)
	}
	fd, err := sys.OpenAt(from, path, flags|sys.PathOnly, how)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// OpenIn opens a regular file or a folder for reading, by the rules of HandleIn. It never opens a pipe or a device.
func OpenIn(dir *os.File, path string, how sys.Resolve) (*os.File, error) {
	f, err := HandleIn(dir, path, how)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() && !info.IsDir() {
		return nil, about(path, errors.New("not a regular file or a folder"))
	}
	fd, err := unix.Open(procPath(sys.Descriptor(f)), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, about(path, err)
	}
	return os.NewFile(uintptr(fd), path), nil
}

// procPath names an open file for the calls that take no handle.
func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
