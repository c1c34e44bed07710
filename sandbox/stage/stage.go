// Package stage is the first program in every sandbox and jail. It checks the
// sandbox, makes its listeners, runs the command and takes everything down with
// it. It is part of claw-shim and runs from a sealed copy.
package stage

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"clawagent/internal/peer"
	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// Arg is the argument that makes claw-shim a stage.
const Arg = "--claw-stage"

// Args returns the command line of a stage whose sealed copy is inherited as
// descriptor self, and whose channel is the next one.
func Args(self int) []string {
	return []string{"/proc/self/fd/" + strconv.Itoa(self), Arg, strconv.Itoa(self)}
}

type stage struct {
	conn *proto.Conn
	self int
	Setup
}

// Main runs the stage and returns its exit status.
func Main(arg string) int {
	self, err := strconv.Atoi(arg)
	if err != nil {
		return proto.StatusFailed
	}
	// Landlock binds one thread, which must be the one that starts the command.
	runtime.LockOSThread()
	_ = unix.SetNonblock(self+1, true)
	s := &stage{conn: proto.NewConn(os.NewFile(uintptr(self+1), "stage")), self: self}
	status, err := s.run()
	peer.EndDescendants() // so that the answer means that all are dead
	if err != nil {
		refusal := proto.AsError(err)
		_ = s.conn.Send(refusal)
		return refusal.Status
	}
	_ = s.conn.Send(proto.Exited{Status: status})
	return status
}

func (s *stage) run() (int, error) {
	if err := errors.Join(peer.Adopt(true), unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC)); err != nil {
		return 0, fmt.Errorf("the sandbox forbids a system call that clawagent needs: %w", err)
	}
	if _, err := s.conn.Expect(&s.Setup); err != nil {
		return 0, err
	}
	if s.Check != nil {
		if err := s.Check.run(); err != nil {
			return 0, err
		}
	}
	if s.MaxTasks > 0 { // this fails only if the limit is lower already
		_ = unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: s.MaxTasks, Max: s.MaxTasks})
	}
	// Tools and webhook runs descend from the daemon, and get the kernel's usual timers in place of its coarse ones.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(50*time.Microsecond), 0, 0, 0)
	if s.HostNet {
		if err := closeAbstractSockets(); err != nil {
			return 0, err
		}
	}
	files, err := s.listen()
	if err == nil {
		err = s.conn.Send(Ready{Dir: s.Dir, Requests: s.Requests}, files...)
	}
	proto.CloseFiles(files)
	if err != nil {
		return 0, err
	}

	var start Start
	if files, err = s.conn.Expect(&start); err != nil {
		return 0, err
	}
	s.Dir = cmp.Or(start.Private, s.Dir)
	if start.Umask != nil {
		unix.Umask(*start.Umask & 0o077)
	}
	pid, err := s.start(start, files)
	if err == nil && start.TTY >= 0 {
		// With no process left on the pty it would be hung up, and the stage
		// killed before it has reported the status.
		_, err = unix.FcntlInt(uintptr(proto.Descriptor(files[start.TTY])), unix.F_DUPFD_CLOEXEC, 0)
	}
	proto.CloseFiles(files)
	if err != nil {
		return 0, err
	}
	go s.relay(pid)
	return s.wait(pid)
}

// relay passes signals on, and kills the command when the other side is gone.
func (s *stage) relay(pid int) {
	for {
		var signal proto.Signal
		if _, err := s.conn.Expect(&signal); err != nil {
			_ = unix.Kill(pid, unix.SIGKILL)
			return
		}
		if !signal.Group || unix.Kill(-pid, syscall.Signal(signal.Number)) != nil {
			_ = unix.Kill(pid, syscall.Signal(signal.Number))
		}
	}
}

func (s *stage) wait(command int) (int, error) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED, nil)
		switch {
		case err != nil && err != unix.EINTR:
			return 0, err
		case pid != command:
		case status.Stopped():
			_ = s.conn.Send(proto.Stopped{})
		case status.Signaled():
			return 128 + int(status.Signal()), nil
		default:
			return status.ExitStatus(), nil
		}
	}
}
