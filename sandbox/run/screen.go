package run

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"clawagent/sandbox/terminal/console"
	"clawagent/sandbox/terminal/tty"
)

// A screen joins the caller's terminal, if there is one, to the command's pty.
type screen struct {
	terminal *tty.Terminal
	pty      *tty.Pty
	console  *console.Console // nil if nothing is asked on this terminal
	shown    chan struct{}
}

// newScreen comes before the command starts, so that its first request finds someone to ask.
// A child's terminal belongs to the agent, and is never asked.
func newScreen(terminal *tty.Terminal, pty *tty.Pty, isChild bool) *screen {
	s := &screen{terminal: terminal, pty: pty, shown: make(chan struct{})}
	if terminal.Interactive() && !isChild {
		s.console = console.Attend(terminal.Screen(), pty)
	}
	return s
}

// show passes output on, once the command holds the pty.
func (s *screen) show() {
	defer close(s.shown)
	if s.pty == nil {
		return
	}
	_ = s.pty.Slave.Close()
	if s.console != nil {
		s.console.Show()
		return
	}
	_, _ = io.Copy(s.terminal.Screen(), s.pty.Master)
}

// keys is where what is typed goes.
func (s *screen) keys() io.Writer {
	if s.console != nil {
		return s.console
	}
	return s.pty.Master
}

// leave is for before the shell gets the terminal back.
func (s *screen) leave() {
	if s.console != nil {
		s.console.Leave()
	}
}

// wait returns when all that the ended command wrote has been shown.
func (s *screen) wait() {
	if s.console != nil {
		s.console.Finish()
	}
	<-s.shown
}

// streams returns the command's stdin, stdout and stderr.
func streams(terminal *tty.Terminal) (stdio [3]*os.File, pty *tty.Pty, err error) {
	stdio = [3]*os.File{os.Stdin, os.Stdout, os.Stderr}
	if terminal.Any() {
		if pty, err = tty.OpenPty(terminal.Terminal); err != nil {
			return stdio, nil, err
		}
	}
	for fd, isTerminal := range terminal.Streams {
		if isTerminal {
			stdio[fd] = pty.Slave
		}
	}
	// Through /proc/self/fd, a file given for reading could be opened for writing.
	if fileType(0) == unix.S_IFREG {
		var feed *os.File
		if stdio[0], feed, err = os.Pipe(); err != nil {
			return stdio, nil, err
		}
		stdio[0].Fd() // makes it blocking, as programs expect
		go func() {
			_, _ = io.Copy(feed, os.Stdin)
			_ = feed.Close()
		}()
	}
	return stdio, pty, nil
}
