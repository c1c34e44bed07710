package sys

import (
	"encoding/binary"
	"fmt"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// absentCalls fail as they do on a kernel that was built without them, so that programs fall back.
var absentCalls = []uint32{
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, // no namespace hides the caller's keyrings
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER, // its operations pass no filter
	unix.SYS_BPF, unix.SYS_USERFAULTFD, unix.SYS_PERF_EVENT_OPEN,
	unix.SYS_SYSLOG, unix.SYS_OPEN_BY_HANDLE_AT,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD,
}

// newestCall is the last that was considered for absentCalls. Any later one is absent too, and so are x32's.
const newestCall = unix.SYS_FILE_SETATTR

// socketFamilies are those that a network namespace confines. AF_VSOCK, for one, reaches the host of a virtual machine.
var socketFamilies = []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}

// typingRequests put input into a terminal.
var typingRequests = []uint32{unix.TIOCSTI, unix.TIOCLINUX}

// auditArch lists little-endian systems with no socketcall, whose arguments a filter could not see.
var auditArch = map[string]uint32{
	"amd64":   unix.AUDIT_ARCH_X86_64,
	"arm64":   unix.AUDIT_ARCH_AARCH64,
	"riscv64": unix.AUDIT_ARCH_RISCV64,
}

// Offsets in struct seccomp_data. Of an argument only the low half is read: the
// kernel ignores the high half of these, so a caller could put anything there.
const number, architecture, firstArgument, secondArgument = 0, 4, 16, 24

// A program is classic BPF.
type program []unix.SockFilter

var allow = program{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}}

func fail(errno unix.Errno) program {
	return program{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

// when runs the steps if the word at an offset passes the test against one of the values. They must end in an answer.
func when(offset uint32, test uint16, values []uint32, steps ...program) program {
	then := slices.Concat(steps...)
	p := program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
	for i, value := range values { // Jt and Jf count the instructions to skip
		p = append(p, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_K | test, K: value, Jt: uint8(len(values) - 1 - i)})
	}
	p[len(p)-1].Jf = uint8(len(then))
	return append(p, then...)
}

// native allows what the rules leave of this program's own instruction set. Another numbers its calls otherwise, and gets none.
func native(rules ...program) (program, error) {
	arch, ok := auditArch[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("there is no system-call filter for %s, so no sandbox can be built", runtime.GOARCH)
	}
	newer := when(number, unix.BPF_JGT, []uint32{newestCall}, fail(unix.ENOSYS))
	return slices.Concat(when(architecture, unix.BPF_JEQ, []uint32{arch}, newer, slices.Concat(rules...), allow), fail(unix.ENOSYS)), nil
}

func sandboxFilter() (program, error) {
	return native(
		when(number, unix.BPF_JEQ, absentCalls, fail(unix.ENOSYS)),
		when(number, unix.BPF_JEQ, []uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR},
			when(firstArgument, unix.BPF_JEQ, socketFamilies, allow), fail(unix.EAFNOSUPPORT)),
		when(number, unix.BPF_JEQ, []uint32{unix.SYS_IOCTL},
			when(secondArgument, unix.BPF_JEQ, typingRequests, fail(unix.EPERM)), allow),
	)
}

// FilterCalls puts the filter of every sandbox on all of this process's threads, and on all that they start.
func FilterCalls() error {
	p, err := sandboxFilter()
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_TSYNC|unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]})))
	if errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}

// CallFilter returns the same filter for bubblewrap's --add-seccomp-fd.
func CallFilter() ([]byte, error) { return encode(sandboxFilter()) }

// NoUserNamespaces returns a filter for bubblewrap that does the work of
// --disable-userns, which cannot be used inside firejail because /proc/sys is read-only there.
func NoUserNamespaces() ([]byte, error) {
	return encode(native(
		// Its flags are out of a filter's sight; libc then uses clone.
		when(number, unix.BPF_JEQ, []uint32{unix.SYS_CLONE3}, fail(unix.ENOSYS)),
		when(number, unix.BPF_JEQ, []uint32{unix.SYS_CLONE, unix.SYS_UNSHARE},
			when(firstArgument, unix.BPF_JSET, []uint32{unix.CLONE_NEWUSER}, fail(unix.EPERM)), allow),
	))
}

func encode(p program, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, p)
}
