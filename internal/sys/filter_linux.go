package sys

import (
	"encoding/binary"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

var auditArch = map[string]uint32{
	"amd64":   unix.AUDIT_ARCH_X86_64,
	"arm64":   unix.AUDIT_ARCH_AARCH64,
	"riscv64": unix.AUDIT_ARCH_RISCV64,
	"ppc64le": unix.AUDIT_ARCH_PPC64LE,
	"386":     unix.AUDIT_ARCH_I386,
	"arm":     unix.AUDIT_ARCH_ARM,
}

// NoUserNamespaces returns a filter for bubblewrap's --seccomp that does the work of
// --disable-userns, which cannot be used inside firejail because /proc/sys is read-only there.
func NoUserNamespaces() ([]byte, error) {
	arch, ok := auditArch[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("on %s, firejail cannot guard a path in a writable folder; leave firejail out",
			runtime.GOARCH)
	}
	const (
		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equals  = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		hasBits = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
		answer  = unix.BPF_RET | unix.BPF_K

		// Offsets in struct seccomp_data.
		number, architecture, firstArgument = 0, 4, 16

		x32 = 0x40000000
	)
	// A jump's Jt and Jf count the instructions to skip.
	return binary.Append(nil, binary.NativeEndian, []unix.SockFilter{
		{Code: load, K: architecture},
		{Code: equals, K: arch, Jf: 9}, // another instruction set numbers its calls otherwise
		{Code: load, K: number},
		{Code: hasBits, K: x32, Jt: 7},
		{Code: equals, K: unix.SYS_CLONE3, Jt: 6}, // its flags are out of a filter's sight; libc then uses clone
		{Code: equals, K: unix.SYS_CLONE, Jt: 1},
		{Code: equals, K: unix.SYS_UNSHARE, Jf: 2},
		{Code: load, K: firstArgument},
		{Code: hasBits, K: unix.CLONE_NEWUSER, Jt: 1},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	})
}
