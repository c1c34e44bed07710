package sandbox

import (
	"os"
	"path/filepath"

	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// A View is a sandbox's file system as its stage sees it.
type View struct{ Root *os.File }

// sees reports whether the sandbox has the host's file at a path, and may write to it.
func (v View) sees(at string, host *os.File) (same, writable bool) {
	inside, err := openPath(proto.Descriptor(v.Root), at, unix.RESOLVE_IN_ROOT)
	if err != nil {
		return false, false
	}
	defer inside.Close()
	a, errA := inside.Stat()
	b, errB := host.Stat()
	same = errA == nil && errB == nil && os.SameFile(a, b)
	return same, same && unix.Faccessat2(proto.Descriptor(inside), "", unix.W_OK, unix.AT_EMPTY_PATH) == nil
}

// canReplace reports whether the sandbox can write to a host file or put another in its place.
func (v View) canReplace(path string) bool {
	for _, path := range []string{path, filepath.Dir(path)} {
		host, err := openPath(unix.AT_FDCWD, path, unix.RESOLVE_NO_SYMLINKS)
		if err != nil {
			continue // a link is replaced through its folder
		}
		_, writable := v.sees(path, host)
		_ = host.Close()
		if writable || v.isMountPoint(path) {
			return writable
		}
	}
	return false
}

func (v View) isMountPoint(at string) bool {
	f, err := openPath(proto.Descriptor(v.Root), at, unix.RESOLVE_IN_ROOT)
	if err != nil {
		return false
	}
	defer f.Close()
	var st unix.Statx_t
	return unix.Statx(proto.Descriptor(f), "", unix.AT_EMPTY_PATH, 0, &st) == nil &&
		st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
