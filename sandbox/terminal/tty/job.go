package tty

import (
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"unsafe"

	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// The signals that are passed on. Some go to the program's whole group, as they do when a terminal sends them.
var (
	toGroup   = []syscall.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGHUP, unix.SIGTSTP, unix.SIGCONT}
	toProgram = []syscall.Signal{unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}
)

// A Job ties this process to a program at the other end of a connection.
type Job struct {
	terminal *Terminal
	conn     *proto.Conn
	signals  chan os.Signal
	stopping atomic.Bool // we passed on a SIGTSTP
}

// Catch starts to collect signals, so that none is lost before Relay.
func (t *Terminal) Catch(conn *proto.Conn) *Job {
	j := &Job{terminal: t, conn: conn, signals: make(chan os.Signal, 16)}
	for _, sig := range slices.Concat(toGroup, toProgram) {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(j.signals, sig)
		}
	}
	if t.Any() {
		signal.Notify(j.signals, unix.SIGWINCH)
	}
	return j
}

// Relay passes signals and new sizes on, for ever.
func (j *Job) Relay(resize func(proto.Resize)) {
	for caught := range j.signals {
		sig, _ := caught.(syscall.Signal)
		if j.terminal.Any() && (sig == unix.SIGWINCH || sig == unix.SIGCONT) {
			resize(j.terminal.size())
		}
		if sig == unix.SIGTSTP {
			j.stopping.Store(true)
		}
		if group := slices.Contains(toGroup, sig); group || slices.Contains(toProgram, sig) {
			_ = j.conn.Send(proto.Signal{Number: int(sig), Group: group})
		}
	}
}

// Suspend answers proto.Stopped: it stops this process too, and resumes the
// program when the shell resumes us.
func (j *Job) Suspend() {
	t := j.terminal
	raw := t.settle()
	if !j.stopping.Swap(false) && !raw {
		return // not the user's doing: whoever stopped it will resume it
	}
	t.Release()
	stop(raw)
	if raw {
		t.Take()
	}
	t.loan.setOver(false)
	j.signals <- unix.SIGCONT
}

// stop raises SIGTSTP with its default action, which package signal cannot
// bring back. SIGSTOP would not do: with no shell to resume us it would hang,
// where the kernel ignores SIGTSTP. With group, the rest of the pipeline stops
// too, since a raw terminal did not signal it.
func stop(group bool) {
	type action struct{ handler, flags, restorer, mask uintptr }
	set := func(to, old *action) {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP), uintptr(unsafe.Pointer(to)),
			uintptr(unsafe.Pointer(old)), 8, 0, 0)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var ours action
	set(&action{handler: 1}, &ours) // SIG_IGN
	if group {
		_ = unix.Kill(0, unix.SIGTSTP)
	}
	set(&action{}, nil) // SIG_DFL
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGTSTP)
	set(&ours, nil)
}
