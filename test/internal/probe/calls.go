package main

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// tryCalls prints how the kernel answers each call. The arguments are such that none does anything, and no socket is connected.
func tryCalls() {
	const high = 1 << 32 // the kernel ignores this half of an int
	const closed = 999
	for _, c := range []struct {
		name         string
		number, a, b uint64
	}{
		{"keyctl", unix.SYS_KEYCTL, 0, 0},
		{"add_key", unix.SYS_ADD_KEY, 0, 0},
		{"request_key", unix.SYS_REQUEST_KEY, 0, 0},
		{"io_uring", unix.SYS_IO_URING_SETUP, 0, 0},
		{"bpf", unix.SYS_BPF, 0, 0},
		{"userfaultfd", unix.SYS_USERFAULTFD, 0, 0},
		{"perf", unix.SYS_PERF_EVENT_OPEN, 0, 0},
		{"vsock", unix.SYS_SOCKET, unix.AF_VSOCK, unix.SOCK_STREAM},
		{"vsock-high", unix.SYS_SOCKET, unix.AF_VSOCK | high, unix.SOCK_STREAM},
		{"packet", unix.SYS_SOCKET, unix.AF_PACKET, unix.SOCK_RAW},
		{"inet", unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM},
		{"tiocsti", unix.SYS_IOCTL, closed, unix.TIOCSTI},
		{"tiocsti-high", unix.SYS_IOCTL, closed, unix.TIOCSTI | high},
		{"tcgets", unix.SYS_IOCTL, closed, unix.TCGETS},
	} {
		_, _, errno := unix.Syscall(uintptr(c.number), uintptr(c.a), uintptr(c.b), 0)
		fmt.Printf("%s:%s ", c.name, unix.ErrnoName(errno))
	}
}
