package peer

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"clawagent/internal/sys"

	"golang.org/x/sys/unix"
)

// pauseTimeout bounds the work on a family that forks, or wakes itself, as fast as it is stopped.
const pauseTimeout = 5 * time.Second

// A Thread is how one thread of a process stands.
type Thread struct {
	State  byte // as ps shows it
	Sleeps int  // how often it has given up the processor
}

// Threads returns a process's threads by their ids, or none if it is gone.
func Threads(pid int) map[int]Thread {
	threads := map[int]Thread{}
	for _, tid := range numbersIn(fmt.Sprintf("/proc/%d/task", pid)) {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/status", pid, tid))
		_, state, ok := strings.Cut(string(text), "\nState:\t")
		if _, sleeps, _ := strings.Cut(state, "\nvoluntary_ctxt_switches:"); ok {
			t := Thread{State: state[0]}
			_, _ = fmt.Sscan(sleeps, &t.Sleeps)
			threads[tid] = t
		}
	}
	return threads
}

func numbersIn(dir string) (numbers []int) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// Walk visits a process and all below it, each before its children are listed.
func Walk(pid int, visit func(pid int)) {
	visit(pid)
	for _, child := range children(pid) {
		Walk(child, visit)
	}
}

func children(pid int) (found []int) {
	if _, err := os.Stat("/proc/thread-self/children"); err != nil { // a kernel may be built without these lists
		return slices.DeleteFunc(numbersIn("/proc"), func(other int) bool {
			p, _ := stat(other)
			return p.parent != pid
		})
	}
	for _, tid := range numbersIn(fmt.Sprintf("/proc/%d/task", pid)) {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, tid))
		for word := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(word)
			found = append(found, child)
		}
	}
	return found
}

// Pause stops some processes and all below them, and returns what lets them go on. Parents stop first and
// go on last, so that no shell sees its job as suspended. A process that was stopped already stays so.
func Pause(tops []int) (resume func()) {
	var stopped []ID
	deadline := time.Now().Add(pauseTimeout)
	for again := true; again; { // an orphan may have moved to a parent that was already listed
		again = false
		for _, top := range tops {
			Walk(top, func(pid int) {
				id, err := Lookup(pid)
				if err != nil || time.Now().After(deadline) || allIn(pid, "TtZX") {
					return
				}
				// One that waits for the disk, or for a child of vfork, stops before it runs again.
				const still = "TtZXD"
				known := slices.Contains(stopped, id)
				if known && allIn(pid, still) || id.signal(unix.SIGSTOP) != nil {
					return
				}
				if again = true; !known {
					stopped = append(stopped, id)
				}
				for !allIn(pid, still) && time.Now().Before(deadline) {
					_ = id.signal(unix.SIGSTOP) // another may have woken it
					time.Sleep(20 * time.Microsecond)
				}
			})
		}
	}
	return func() {
		for _, id := range slices.Backward(stopped) {
			_ = id.signal(unix.SIGCONT)
		}
	}
}

// Unpause lets a family go on that was paused by a process which has died since.
func Unpause(top int) {
	if !allIn(top, "T") {
		return
	}
	var family []int
	Walk(top, func(pid int) { family = append(family, pid) })
	for _, pid := range slices.Backward(family) {
		_ = unix.Kill(pid, unix.SIGCONT)
	}
}

func allIn(pid int, states string) bool {
	for _, t := range Threads(pid) {
		if strings.IndexByte(states, t.State) < 0 {
			return false
		}
	}
	return true
}

// signal cannot hit a process that has taken over the pid.
func (id ID) signal(signal unix.Signal) error {
	pidfd, err := sys.OpenPidfd(id.PID)
	if err != nil {
		return err
	}
	defer unix.Close(pidfd)
	if now, _ := Lookup(id.PID); now != id {
		return unix.ESRCH
	}
	return sys.Signal(pidfd, signal)
}
