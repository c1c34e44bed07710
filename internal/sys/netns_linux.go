package sys

import (
	"errors"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// RawSocketBeside returns a raw TCP socket in the network of another socket. The caller's user must own that network.
//
// Only a process that has joined the network's user namespace may make one, and no process with threads may join.
// So a copy of this one does it, which shares our descriptors and makes nothing but system calls.
func RawSocketBeside(other *os.File) (*os.File, error) {
	network, err := unix.IoctlRetInt(Descriptor(other), unix.SIOCGSKNS)
	if err != nil {
		return nil, err
	}
	defer unix.Close(network)
	owner, err := unix.IoctlRetInt(network, unix.NS_GET_USERNS)
	if err != nil {
		return nil, err
	}
	defer unix.Close(owner)
	// The copy puts the socket in place of this descriptor.
	result, err := unix.FcntlInt(uintptr(network), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	open := func() (uintptr, syscall.Errno) { return forkAndOpen(uintptr(owner), uintptr(network), uintptr(result)) }
	if err := inCopy(open); err != nil {
		return nil, errors.Join(err, unix.Close(result))
	}
	return os.NewFile(uintptr(result), "raw socket"), nil
}

// inCopy waits for the copy of this process that fork makes, and returns its exit status as an errno.
func inCopy(fork func() (pid uintptr, errno syscall.Errno)) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil { // Go's handlers must not run in the copy
		return err
	}
	pid, errno := fork()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	if errno != 0 {
		return errno
	}
	var status unix.WaitStatus
	_, err := unix.Wait4(int(pid), &status, unix.WALL, nil)
	for err == unix.EINTR {
		_, err = unix.Wait4(int(pid), &status, unix.WALL, nil)
	}
	if err == nil && status != 0 {
		err = unix.Errno(status.ExitStatus())
	}
	return err
}

// forkAndOpen returns only in the parent. The copy has no runtime, so it may neither allocate nor grow its stack.
//
//go:nosplit
//go:norace
func forkAndOpen(owner, network, result uintptr) (pid uintptr, errno syscall.Errno) {
	if pid, _, errno = syscall.RawSyscall(unix.SYS_CLONE, unix.CLONE_FILES, 0, 0); pid != 0 || errno != 0 {
		return pid, errno
	}
	var socket uintptr
	if _, _, errno = syscall.RawSyscall(unix.SYS_SETNS, owner, unix.CLONE_NEWUSER, 0); errno == 0 {
		_, _, errno = syscall.RawSyscall(unix.SYS_SETNS, network, unix.CLONE_NEWNET, 0)
	}
	if errno == 0 {
		socket, _, errno = syscall.RawSyscall(unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_TCP)
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall(unix.SYS_DUP3, socket, result, unix.O_CLOEXEC)
		_, _, _ = syscall.RawSyscall(unix.SYS_CLOSE, socket, 0, 0)
	}
	for {
		_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0)
	}
}
