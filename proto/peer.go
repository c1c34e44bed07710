package proto

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// checkDaemon refuses a control socket that another user or a sandbox listens on. A session
// that shares /tmp can bind the usual path, and would then be told passwords and answer revokes.
// Root may be the listener, since systemd makes the sockets of a system unit.
func checkDaemon(fd int, path string) error {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return fmt.Errorf("cannot tell who listens on %s: %w", path, err)
	}
	own := int(peer.Uid) == os.Getuid() || peer.Uid == 0
	// With no pid, the listener is outside our PID namespace: it is we who are in a sandbox, and it will say so.
	if peer.Pid == 0 && inNamespace() || peer.Pid != 0 && own && sharesPIDs(fd, int(peer.Pid)) {
		return nil
	}
	return fmt.Errorf("%s is not the daemon's: process %d, of a sandbox or another user, listens on it; "+
		"remove it, and set XDG_RUNTIME_DIR to a folder of your own", path, peer.Pid)
}

// inNamespace reports whether we are below the machine's first PID namespace, whose number is fixed.
func inNamespace() bool {
	name, _ := os.Readlink("/proc/self/ns/pid")
	return name != "pid:[4026531836]"
}

// sharesPIDs reports whether a socket's peer is alive, and in no PID namespace below ours.
func sharesPIDs(fd, pid int) bool {
	pidfd, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	if err == unix.ENOPROTOOPT { // before Linux 6.5
		pidfd, err = unix.PidfdOpen(pid, 0)
	}
	if err != nil {
		return false
	}
	defer unix.Close(pidfd)
	theirs := pidsIn("/proc/self/fdinfo/" + strconv.Itoa(pidfd))
	return len(theirs) > 0 && string(theirs[0]) != "-1" && len(theirs) == len(pidsIn("/proc/self/status"))
}

// pidsIn returns a process's number in each PID namespace that it is in.
func pidsIn(path string) [][]byte {
	text, _ := os.ReadFile(path)
	_, rest, _ := bytes.Cut(text, []byte("\nNSpid:"))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	return bytes.Fields(line)
}
