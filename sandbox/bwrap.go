package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

// bwrapArity is the number of values that each of bubblewrap's options takes.
var bwrapArity = func() map[string]int {
	arity := map[string]int{}
	for n, options := range []string{
		`level-prefix unshare-all share-net unshare-user unshare-user-try unshare-ipc unshare-pid unshare-net unshare-uts
		 unshare-cgroup unshare-cgroup-try disable-userns assert-userns-disabled clearenv new-session die-with-parent as-pid-1`,
		`uid gid hostname chdir unsetenv lock-file sync-fd remount-ro overlay-src tmp-overlay ro-overlay exec-label file-label
		 proc dev tmpfs mqueue dir seccomp add-seccomp-fd block-fd info-fd json-status-fd cap-drop perms size`,
		`setenv bind bind-try dev-bind dev-bind-try ro-bind ro-bind-try bind-fd ro-bind-fd file bind-data ro-bind-data symlink chmod`,
		`overlay`,
	} {
		for option := range strings.FieldsSeq(options) {
			arity["--"+option] = n
		}
	}
	return arity
}()

// A userBwrap is the user's own bubblewrap line, taken apart.
type userBwrap struct {
	mounts  []mount // every option, in order
	command []string
	fds     []int // descriptors that bubblewrap itself uses up
}

func parseBwrap(args []string) (userBwrap, error) {
	var line userBwrap
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		if option == "--" {
			args = args[1:]
			break
		}
		// Left out on purpose: --args hides options from us, and --cap-add,
		// --userns and --pidns would let the command undo our mounts or leave.
		n, ok := bwrapArity[option]
		if !ok {
			return line, fmt.Errorf("claw-run cannot keep its promises with the bwrap option %q; leave it out", option)
		}
		if len(args) <= n {
			return line, fmt.Errorf("the bwrap option %s needs %d values", option, n)
		}
		m := mount{args: args[:n+1]}
		switch {
		case strings.HasSuffix(strings.TrimSuffix(option, "-try"), "bind"):
			if source, err := filepath.Abs(args[1]); err == nil {
				m.source = guard.Real(source)
				m.at = filepath.Join("/", args[2])
				m.write = !strings.HasPrefix(option, "--ro-")
			}
		case option == "--overlay-src":
			// An overlay is a file system of its own, where the stage could not find what it shows.
			m.source, _ = filepath.Abs(args[1])
			m.source = guard.Real(m.source)
			m.ours = true
		case strings.HasSuffix(option, "-fd") || strings.HasSuffix(option, "-data") || option == "--file" || option == "--seccomp":
			if fd, err := strconv.Atoi(args[1]); err == nil {
				line.fds = append(line.fds, fd)
			}
		case n == 1 && slices.Contains([]string{"--tmpfs", "--proc", "--dev"}, option):
			m.at = filepath.Join("/", args[1])
		}
		line.mounts = append(line.mounts, m)
		args = args[n+1:]
	}
	line.command = args
	if len(args) == 0 {
		return line, errors.New("the bwrap line has no command; add one, such as bash")
	}
	return line, nil
}

// otherName returns where the line shows a host folder, if that is not at its own
// path and a jail has room for it there.
func (u userBwrap) otherName(dir string) string {
	m, ok := showing(u.mounts, dir)
	at := guard.Move(dir, m.source, m.at)
	if !ok || dir == "" || at == dir || guard.WithinAny(at, systemDirs) ||
		guard.Within(guard.Real(userdir.Home()), throughHome(at)) {
		return ""
	}
	return at
}

// findProgram looks in the system's folders before PATH, which may hold
// folders that a session can write to.
func findProgram(name string) (string, error) {
	for _, dir := range []string{"/usr/bin/", "/usr/local/bin/", ""} {
		if path, err := exec.LookPath(dir + name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed; install the package %s",
		name, strings.Replace(name, "bwrap", "bubblewrap", 1))
}

// launchFailure explains why a launcher ended before its stage was ready.
func launchFailure(launcher, output string) error {
	output = strings.TrimSpace(output)
	cure := ""
	switch restricted, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns"); {
	case launcher != "bwrap":
	case strings.Contains(output, "bind-fd") && strings.Contains(output, "Unknown option"):
		cure = "; this bubblewrap cannot mount by descriptor: upgrade it"
	case !strings.Contains(output, "namespace") && !strings.Contains(output, "uid map") && !strings.Contains(output, "loopback"):
	case os.Getenv(proto.EnvSocket) != "":
		cure = "; a child session needs namespaces of its own, which this sandbox forbids: start the parent in the default sandbox, with no hidden or guarded path in its workspace or write paths"
	case string(restricted) == "1\n":
		cure = "; AppArmor forbids bubblewrap's user namespace: install the profile that docs/sandboxes.md describes"
	default:
		cure = "; bubblewrap needs unprivileged user namespaces: see `sysctl user.max_user_namespaces`"
	}
	return fmt.Errorf("%s could not start the sandbox: %q%s", launcher, output, cure)
}
