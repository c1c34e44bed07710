package session_test

import (
	"slices"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

const filtered = "keyctl:ENOSYS add_key:ENOSYS request_key:ENOSYS io_uring:ENOSYS bpf:ENOSYS userfaultfd:ENOSYS perf:ENOSYS " +
	"vsock:EAFNOSUPPORT vsock-high:EAFNOSUPPORT packet:EAFNOSUPPORT inet: tiocsti:EPERM tiocsti-high:EPERM tcgets:EBADF "

// underBoth runs a test in the default sandbox and under firejail.
func underBoth(t *testing.T, test func(w *rig.World, launcher []string)) {
	t.Parallel()
	for name, launcher := range map[string][]string{"default": {"--"}, "firejail": {"--", "firejail"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Need(t, launcher[1:]...)
			test(rig.New(t), launcher)
		})
	}
}

func TestSystemCallsAreFiltered(t *testing.T) {
	t.Parallel()
	rig.Need(t, "firejail", "keyctl")
	w := rig.New(t)
	w.Config(rig.Shell + "profiles: {default: {tools: [run], home: private}, shared: {home: shared}}\n")
	for _, line := range []string{
		"--", "-- firejail", "--profile shared -- firejail --noprofile", "-- bwrap --ro-bind / / --dev /dev",
	} {
		s := w.Open(strings.Fields(line)...)
		s.Sh(`./probe calls`).OK().Prints(filtered)
		// No thread that could be made to call for the session is left out.
		s.Sh(`for task in /proc/[0-9]*/task/*; do
			if (: <>$task/mem) 2>/dev/null; then grep -L '^Seccomp:.2' $task/status; fi; done`).Prints("")
		s.Close()
		w.Sh(`keyctl session - sh -c 'key=$(keyctl add user note made-up @s); keyctl print $key; claw-run ` + line + ` keyctl print $key'`).
			Fails().Prints("made-up\n")
	}
	w.Inside(`run -c './probe calls'`).OK().Prints(filtered)
	w.Inside(`claw-run ./probe calls`).OK().Prints(filtered)
}

func TestProgramsWorkUnderTheFilter(t *testing.T) {
	underBoth(t, func(w *rig.World, launcher []string) {
		rig.Need(w.T, "gdb", "strace", "java", "node")
		w.Config("profiles: {default: {home: private}}\n")
		s := w.Open(slices.Clone(launcher)...)
		s.Sh(`gdb -nx -batch -ex 'catch syscall write' -ex run -ex delete -ex continue --args /bin/echo traced`).OK().
			Says("call to syscall write", "exited normally")
		s.Sh(`strace -e trace=write /bin/echo traced`).OK().Says(`write(1, "traced`)
		s.Sh(`java -version`).OK()
		s.Sh(`UV_USE_IO_URING=1 node -e 'fs.promises.readFile("/etc/passwd").then(() => console.log(Object.keys(os.networkInterfaces())[0]))'`).
			OK().Prints("lo\n")
		s.Sh(`bwrap --unshare-user --unshare-net --ro-bind / / ./probe calls`).OK().Prints(filtered)
	})
}
