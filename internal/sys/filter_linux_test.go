package sys

import (
	"encoding/binary"
	"runtime"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// The filter is run in an interpreter, since no one machine can make all of these calls.
func TestOtherInstructionSetsGetNoCall(t *testing.T) {
	p, err := sandboxFilter()
	if err != nil {
		t.Fatal(err)
	}
	var instructions []bpf.Instruction
	for _, i := range p {
		instructions = append(instructions, bpf.RawInstruction{Op: i.Code, Jt: i.Jt, Jf: i.Jf, K: i.K}.Disassemble())
	}
	vm, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatal(err)
	}
	const absent = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	own := auditArch[runtime.GOARCH]
	for name, c := range map[string]struct{ arch, number, want uint32 }{
		"read":              {own, unix.SYS_READ, unix.SECCOMP_RET_ALLOW},
		"ptrace":            {own, unix.SYS_PTRACE, unix.SECCOMP_RET_ALLOW},
		"the newest":        {own, newestCall, unix.SECCOMP_RET_ALLOW},
		"a newer one":       {own, newestCall + 1, absent},
		"x32's keyctl":      {own, 0x40000000 | 250, absent},
		"i386's keyctl":     {unix.AUDIT_ARCH_I386, 288, absent},
		"i386's socketcall": {unix.AUDIT_ARCH_I386, 102, absent},
		"arm's keyctl":      {unix.AUDIT_ARCH_ARM, 311, absent},
	} {
		data := make([]byte, 64)
		binary.BigEndian.PutUint32(data[number:], c.number) // as the interpreter loads words
		binary.BigEndian.PutUint32(data[architecture:], c.arch)
		if got, err := vm.Run(data); err != nil || uint32(got) != c.want {
			t.Errorf("%s: got %#x, %v; want %#x", name, got, err, c.want)
		}
	}
}
