package graft

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"clawagent/internal/sys"

	"golang.org/x/sys/unix"
)

// A step mounts a copy of one descriptor's tree on another descriptor. Both were opened inside the sandbox.
type step struct {
	source, target int
	readOnly       bool
}

// mountIn takes the steps in a mount namespace. Only a process with one thread may join the user namespace
// that owns it, and no Go program is one, so this forks a child that makes nothing but system calls.
func mountIn(namespace *os.File, steps []step) error {
	if len(steps) == 0 {
		return nil
	}
	owner, err := unix.IoctlRetInt(sys.Descriptor(namespace), unix.NS_GET_USERNS)
	if err != nil {
		return fmt.Errorf("the sandbox's namespace is not the user's own: %w", err)
	}
	defer unix.Close(owner)

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before)
	pid, errno := fork(uintptr(owner), uintptr(sys.Descriptor(namespace)), steps)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	if errno != 0 {
		return os.NewSyscallError("fork", errno)
	}
	var status unix.WaitStatus
	for err = unix.EINTR; err == unix.EINTR; {
		_, err = unix.Wait4(int(pid), &status, 0, nil)
	}
	if err == nil && status != 0 {
		err = unix.Errno(status.ExitStatus())
	}
	return os.NewSyscallError("mount", err)
}

var (
	noPath   [1]byte
	readOnly = unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
)

// fork returns only in the parent. The child exits with the first errno. It has no runtime, so it must not
// allocate or grow its stack.
//
//go:nosplit
//go:norace
func fork(owner, namespace uintptr, steps []step) (pid uintptr, errno syscall.Errno) {
	if pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0); pid != 0 || errno != 0 {
		return pid, errno
	}
	if _, _, errno = syscall.RawSyscall6(unix.SYS_SETNS, owner, unix.CLONE_NEWUSER, 0, 0, 0, 0); errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_SETNS, namespace, unix.CLONE_NEWNS, 0, 0, 0, 0)
	}
	empty := uintptr(unsafe.Pointer(&noPath))
	for i := 0; i < len(steps) && errno == 0; i++ {
		var tree uintptr
		tree, _, errno = syscall.RawSyscall6(unix.SYS_OPEN_TREE, uintptr(steps[i].source), empty,
			unix.OPEN_TREE_CLONE|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH, 0, 0, 0)
		if errno == 0 && steps[i].readOnly {
			_, _, errno = syscall.RawSyscall6(unix.SYS_MOUNT_SETATTR, tree, empty, unix.AT_EMPTY_PATH,
				uintptr(unsafe.Pointer(&readOnly)), unsafe.Sizeof(readOnly), 0)
		}
		if errno == 0 {
			_, _, errno = syscall.RawSyscall6(unix.SYS_MOVE_MOUNT, tree, empty, uintptr(steps[i].target), empty,
				unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH, 0)
		}
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0, 0, 0, 0)
	}
}
