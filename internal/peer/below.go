package peer

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// KillBelow kills everything below another process, which has called Adopt, and
// waits a while until it is dead. Unlike a launcher's own shutdown, it gives no grace.
func (id ID) KillBelow() {
	for deadline := time.Now().Add(5 * time.Second); id.Alive() && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		entries, _ := os.ReadDir("/proc")
		found := false
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err != nil {
				continue
			}
			// A child's own children fall to id for the next round.
			if child, err := stat(pid); err == nil && child.parent == id.PID && !child.zombie {
				found = true
				child.kill()
			}
		}
		if !found {
			return
		}
	}
}

// kill cannot hit a process that has taken over the pid.
func (id ID) kill() {
	if pidfd, err := unix.PidfdOpen(id.PID, 0); err == nil {
		defer unix.Close(pidfd)
		if id.Alive() {
			_ = unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0)
		}
	}
}
