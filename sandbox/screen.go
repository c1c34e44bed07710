package sandbox

import (
	"io"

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
