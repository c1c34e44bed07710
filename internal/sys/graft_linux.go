package sys

import (
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// MountIn takes the steps in a mount namespace. Only a process with one thread may join the user namespace
// that owns it, and no Go program is one, so this forks a child that makes nothing but system calls.
func MountIn(namespace *os.File, steps []MountStep) error {
	if len(steps) == 0 {
		return nil
	}
	owner, err := unix.IoctlRetInt(Descriptor(namespace), unix.NS_GET_USERNS)
	if err != nil {
		return fmt.Errorf("the sandbox's namespace is not the user's own: %w", err)
	}
	defer unix.Close(owner)
	return os.NewSyscallError("mount", inCopy(func() (uintptr, syscall.Errno) {
		return forkAndMount(uintptr(owner), uintptr(Descriptor(namespace)), steps)
	}))
}

var (
	noPath   [1]byte
	readOnly = unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
)

// forkAndMount returns only in the parent. The child exits with the first errno. It has no runtime, so it must not
// allocate or grow its stack.
//
//go:nosplit
//go:norace
func forkAndMount(owner, namespace uintptr, steps []MountStep) (pid uintptr, errno syscall.Errno) {
	if pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0); pid != 0 || errno != 0 {
		return pid, errno
	}
	if _, _, errno = syscall.RawSyscall6(unix.SYS_SETNS, owner, unix.CLONE_NEWUSER, 0, 0, 0, 0); errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_SETNS, namespace, unix.CLONE_NEWNS, 0, 0, 0, 0)
	}
	empty := uintptr(unsafe.Pointer(&noPath))
	for i := 0; i < len(steps) && errno == 0; i++ {
		var tree uintptr
		tree, _, errno = syscall.RawSyscall6(unix.SYS_OPEN_TREE, uintptr(steps[i].Source), empty,
			unix.OPEN_TREE_CLONE|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH, 0, 0, 0)
		if errno == 0 && steps[i].ReadOnly {
			_, _, errno = syscall.RawSyscall6(unix.SYS_MOUNT_SETATTR, tree, empty, unix.AT_EMPTY_PATH,
				uintptr(unsafe.Pointer(&readOnly)), unsafe.Sizeof(readOnly), 0)
		}
		if errno == 0 {
			_, _, errno = syscall.RawSyscall6(unix.SYS_MOVE_MOUNT, tree, empty, uintptr(steps[i].Target), empty,
				unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH, 0)
		}
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0, 0, 0, 0)
	}
}

// Birth returns the inode number of a descriptor's file, and when it was made, or 0 if that is not kept.
func Birth(fd int) (inode uint64, born int64) {
	var st unix.Statx_t
	_ = unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &st)
	return st.Ino, st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
}
