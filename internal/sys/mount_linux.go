package sys

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CloneMount returns a copy of a mount that is in a sandbox's mount namespace, without the mounts below it.
// The copy is in no namespace until MoveMount puts it in one.
func CloneMount(namespace, mount *os.File) (*os.File, error) {
	clone, err := os.Open(os.DevNull) // only for its number
	if err != nil {
		return nil, err
	}
	err = callIn(namespace, "open_tree", call{number: unix.SYS_OPEN_TREE, resultTo: clone.Fd(), args: [5]uintptr{
		uintptr(Descriptor(mount)), emptyPath(), unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_EMPTY_PATH,
	}})
	runtime.KeepAlive(mount)
	if err != nil {
		_ = clone.Close()
		return nil, err
	}
	return clone, nil
}

// MoveMount puts a mount, and those below it, on top of a file or folder in a sandbox's mount namespace.
func MoveMount(namespace, mount, onto *os.File) error {
	defer runtime.KeepAlive(mount)
	defer runtime.KeepAlive(onto)
	return callIn(namespace, "move_mount", call{number: unix.SYS_MOVE_MOUNT, args: [5]uintptr{
		uintptr(Descriptor(mount)), emptyPath(), uintptr(Descriptor(onto)), emptyPath(),
		unix.MOVE_MOUNT_F_EMPTY_PATH | unix.MOVE_MOUNT_T_EMPTY_PATH,
	}})
}

var nul byte

func emptyPath() uintptr { return uintptr(unsafe.Pointer(&nul)) }

// A call is one system call, for a child to make in other namespaces.
type call struct {
	user, mounts uintptr // the namespaces
	number       uintptr
	args         [5]uintptr
	resultTo     uintptr // if not 0, the descriptor that is to be replaced by the one that the call returns
}

// callIn makes a call with every capability over a mount namespace, which a user has whose process made its user namespace.
// Only a process with one thread can enter that, and a Go program has several. So a child does, which shares our descriptors.
func callIn(namespace *os.File, name string, c call) error {
	defer runtime.KeepAlive(namespace)
	user, err := unix.IoctlRetInt(Descriptor(namespace), unix.NS_GET_USERNS)
	if err != nil {
		return os.NewSyscallError("NS_GET_USERNS", err)
	}
	defer unix.Close(user)
	c.user, c.mounts = uintptr(user), uintptr(Descriptor(namespace))

	// The child has no Go runtime, so it must run no signal handler.
	var all, before unix.Sigset_t
	all.Val[0]--
	runtime.LockOSThread()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before)
	pid, errno := c.fork()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	runtime.UnlockOSThread()
	if errno != 0 {
		return os.NewSyscallError("clone", errno)
	}
	var status unix.WaitStatus
	for err = unix.EINTR; err == unix.EINTR; {
		_, err = unix.Wait4(int(pid), &status, unix.WALL, nil)
	}
	if err == nil && status.Signaled() {
		err = unix.EINTR
	} else if err == nil && status.ExitStatus() != 0 {
		err = unix.Errno(status.ExitStatus())
	}
	return os.NewSyscallError(name, err)
}

// fork returns only in the parent. The child exits with its errno, and may neither allocate nor grow its stack.
//
//go:nosplit
//go:norace
func (c *call) fork() (pid uintptr, errno syscall.Errno) {
	if pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_FILES, 0, 0, 0, 0, 0); pid != 0 || errno != 0 {
		return pid, errno
	}
	var result uintptr
	_, _, _ = syscall.RawSyscall6(unix.SYS_SETNS, c.user, unix.CLONE_NEWUSER, 0, 0, 0, 0) // root may be in it already
	if _, _, errno = syscall.RawSyscall6(unix.SYS_SETNS, c.mounts, unix.CLONE_NEWNS, 0, 0, 0, 0); errno == 0 {
		result, _, errno = syscall.RawSyscall6(c.number, c.args[0], c.args[1], c.args[2], c.args[3], c.args[4], 0)
	}
	if errno == 0 && c.resultTo != 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_DUP3, result, c.resultTo, unix.O_CLOEXEC, 0, 0, 0)
		_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, result, 0, 0, 0, 0, 0)
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0, 0, 0, 0)
	}
}
