package peer

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Adopt sets whether orphans among this process's descendants become its own
// children, so that none can leave its line of descent.
func Adopt(on bool) error {
	var flag uintptr
	if on {
		flag = 1
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, flag, 0, 0, 0))
}

// EndDescendants kills and reaps everything below a process that has called Adopt.
func EndDescendants() {
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG, nil)
		if err == unix.ECHILD {
			return
		}
		if pid > 0 {
			continue
		}
		// Only children are killed: their pids cannot be reused until we reap
		// them, and their own children fall to us for the next round.
		entries, _ := os.ReadDir("/proc")
		killed := false
		for _, entry := range entries {
			if pid, err := strconv.Atoi(entry.Name()); err == nil {
				if p, err := stat(pid); err == nil && p.parent == os.Getpid() {
					killed = unix.Kill(pid, unix.SIGKILL) == nil || killed
				}
			}
		}
		if !killed {
			return // what is left belongs to another user
		}
		_, _ = unix.Wait4(-1, nil, 0, nil)
	}
}
