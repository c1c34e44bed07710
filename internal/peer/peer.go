// Package peer asks the kernel who is at the other end of a socket, and whom
// that process descends from.
package peer

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"clawagent/internal/sys"

	"golang.org/x/sys/unix"
)

// An ID names one process: pids are reused, but not within one clock tick.
type ID struct {
	PID   int    `json:"pid"`
	Start uint64 `json:"start"`
}

// A Peer is the process that made a connection.
type Peer struct {
	ID
	UID       int
	Ancestors []ID // nearest first
}

// Of identifies the peer of a Unix socket. Its ancestors end at top, if that is among them.
func Of(socket syscall.Conn, top ID) (Peer, error) {
	caller, err := sys.PeerOf(sys.Descriptor(socket))
	defer unix.Close(caller.Pidfd)
	if err != nil || caller.PID == 0 {
		return Peer{}, errors.New("the caller cannot be identified: it is outside the daemon's PID namespace")
	}
	self, err := stat(caller.PID)
	p := Peer{ID: self.ID, UID: caller.UID}
	for child := self; err == nil && child.parent != 0 && child.ID != top; {
		// A parent younger than its child is a reused pid, and ends the line.
		parent, err := stat(child.parent)
		if err != nil || parent.Start > child.Start {
			break
		}
		p.Ancestors = append(p.Ancestors, parent.ID)
		child = parent
	}
	// If the pidfd still names a process, /proc described that process.
	if err != nil || caller.Pidfd < 0 || sys.Signal(caller.Pidfd, 0) == unix.ESRCH {
		return Peer{}, errors.New("the caller cannot be identified: it has exited")
	}
	return p, nil
}

// Lookup returns the ID of a running process.
func Lookup(pid int) (ID, error) {
	p, err := stat(pid)
	return p.ID, err
}

// Alive reports whether the process is still running.
func (id ID) Alive() bool {
	p, err := stat(id.PID)
	return err == nil && p.ID == id && !p.zombie
}

// Depth returns how many PID namespaces a process is in, counting from the one of /proc.
func Depth(pid int) (int, error) {
	return countPIDs("/proc/" + strconv.Itoa(pid) + "/status")
}

// DepthOf is Depth for a pidfd.
func DepthOf(pidfd *os.File) (int, error) {
	return countPIDs("/proc/self/fdinfo/" + strconv.Itoa(sys.Descriptor(pidfd)))
}

// PIDOf returns the pid that a pidfd's process has in our namespace.
func PIDOf(pidfd *os.File) (int, error) {
	pids, err := readPIDs("/proc/self/fdinfo/" + strconv.Itoa(sys.Descriptor(pidfd)))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(pids[0])
}

func countPIDs(path string) (int, error) {
	pids, err := readPIDs(path)
	return len(pids), err
}

// readPIDs returns a process's pid in each namespace, from ours down to its own.
func readPIDs(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	_, rest, _ := strings.Cut(string(text), "\nNSpid:")
	line, _, _ := strings.Cut(rest, "\n")
	pids := strings.Fields(line)
	if len(pids) == 0 {
		return nil, fmt.Errorf("%s does not describe a process", path)
	}
	return pids, nil
}

type process struct {
	ID
	parent int
	zombie bool
}

func stat(pid int) (process, error) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return process{}, err
	}
	// The process chooses its name, so fields are counted from the last ")".
	const wanted = 20
	rest := bytes.TrimSpace(text[bytes.LastIndexByte(text, ')')+1:])
	fields := strings.SplitN(string(rest), " ", wanted+1)
	if len(fields) < wanted {
		return process{}, unix.ESRCH
	}
	parent, err1 := strconv.Atoi(fields[1])
	start, err2 := strconv.ParseUint(fields[19], 10, 64)
	return process{ID{pid, start}, parent, fields[0] == "Z"}, errors.Join(err1, err2)
}
