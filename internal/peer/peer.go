// Package peer asks the kernel who is at the other end of a socket, and whom
// that process descends from.
package peer

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"clawagent/proto"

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
func Of(socket syscall.Conn, top ID) (Peer, error) { return Peer{}.Next(socket, top) }

// Next is Of for a peer that may be related to an earlier one. Above an ancestor
// that they share, it takes the earlier one's line instead of reading it again.
func (earlier Peer) Next(socket syscall.Conn, top ID) (Peer, error) {
	fd := proto.Descriptor(socket)
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil || cred.Pid == 0 {
		return Peer{}, errors.New("the caller cannot be identified: it is outside the daemon's PID namespace")
	}
	pidfd, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	if err == unix.ENOPROTOOPT { // before Linux 6.5
		pidfd, err = unix.PidfdOpen(int(cred.Pid), 0)
	}
	if err != nil {
		return Peer{}, fmt.Errorf("the caller cannot be identified: %w", err)
	}
	defer unix.Close(pidfd)

	p := Peer{UID: int(cred.Uid)}
	self, err := stat(int(cred.Pid))
	p.ID = self.ID
	for child := self; err == nil && child.parent != 0 && child.ID != top; {
		// A parent younger than its child is a reused pid, and ends the line.
		parent, err := stat(child.parent)
		if err != nil || parent.Start > child.Start {
			break
		}
		if i := slices.Index(earlier.Ancestors, parent.ID); i >= 0 {
			p.Ancestors = append(p.Ancestors, earlier.Ancestors[i:]...)
			break
		}
		p.Ancestors = append(p.Ancestors, parent.ID)
		child = parent
	}
	// If the pidfd still names a process, /proc described that process.
	if alive := unix.PidfdSendSignal(pidfd, 0, nil, 0); err != nil || alive == unix.ESRCH {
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
	return countPIDs("/proc/self/fdinfo/" + strconv.Itoa(proto.Descriptor(pidfd)))
}

// PIDOf returns the pid that a pidfd's process has in our namespace.
func PIDOf(pidfd *os.File) (int, error) {
	pids, err := readPIDs("/proc/self/fdinfo/" + strconv.Itoa(proto.Descriptor(pidfd)))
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
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return process{}, err
	}
	defer unix.Close(fd)
	var buf [1024]byte
	n, err := unix.Read(fd, buf[:])
	if err != nil {
		return process{}, err
	}
	// The process chooses its name, so fields are counted from the last ")".
	const wanted = 20
	rest := bytes.TrimSpace(buf[bytes.LastIndexByte(buf[:n], ')')+1 : n])
	fields := strings.SplitN(string(rest), " ", wanted+1)
	if len(fields) < wanted {
		return process{}, unix.ESRCH
	}
	parent, err1 := strconv.Atoi(fields[1])
	start, err2 := strconv.ParseUint(fields[19], 10, 64)
	return process{ID{pid, start}, parent, fields[0] == "Z"}, errors.Join(err1, err2)
}
