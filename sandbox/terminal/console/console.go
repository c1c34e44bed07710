// Package console asks on claw-run's own terminal.
//
// All that passes between the terminal and the command goes through one loop. It announces a request
// that waits, and keeps Ctrl-] for itself. While the prompt is open it reads none of the command's
// output and gives it none of the keys, so the command can neither draw there nor answer.
package console

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/signal"
	"slices"
	"time"

	"clawagent/proto"
	"clawagent/sandbox/terminal/tty"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	tick = 25 * time.Millisecond
	// restWithin is how long the command has to finish a sequence or a frame before we draw.
	restWithin = 100 * time.Millisecond
	// maxUnread bounds the keys that are kept for a command that does not read them.
	maxUnread = 1 << 20
	// A read of floodSize means that the command writes faster than we pass it on.
	floodSize   = 4000
	floodMemory = 5 * time.Second
)

// A Console stands between a terminal and a command's pty.
type Console struct {
	terminal io.Writer
	pty      *tty.Pty
	outlets  *Outlets
	link     *link
	stop     context.CancelFunc

	typed  chan []byte
	output chan []byte
	leave  chan chan struct{}
	done   chan struct{}

	// The rest belongs to the loop.
	frames        <-chan proto.Frame
	screen        *screen
	cols          int
	keyboard      keyboard
	unread        []byte // for the command
	waiting       []question
	banner        banner
	prompt        *prompt  // or nil
	owed          []string // reports that a prompt asked for and did not wait for
	reportsCursor bool
	floodUntil    time.Time
}

// Attend makes the terminal a place to answer the requests of this process's session, from now until Show returns.
// It returns nil if the daemon does not take the offer.
func Attend(terminal io.Writer, pty *tty.Pty, outlets *Outlets) *Console {
	daemon := &link{frames: make(chan proto.Frame)}
	if daemon.connect() != nil {
		return nil
	}
	size := terminalSize()
	ctx, stop := context.WithCancel(context.Background())
	c := &Console{
		terminal: terminal,
		pty:      pty,
		outlets:  outlets,
		link:     daemon,
		stop:     stop,
		typed:    make(chan []byte),
		output:   make(chan []byte),
		leave:    make(chan chan struct{}),
		done:     make(chan struct{}),
		screen:   newScreen(int(size.Rows)),
		cols:     int(size.Cols),
	}
	c.frames = c.link.frames
	go c.link.follow(ctx)
	return c
}

func terminalSize() proto.Resize {
	cols, rows, err := term.GetSize(0)
	if err != nil || cols < 2 || rows < 1 {
		return proto.Resize{Rows: 24, Cols: 80}
	}
	return proto.Resize{Rows: uint16(rows), Cols: uint16(cols)}
}

// Write takes what the terminal sends.
func (c *Console) Write(typed []byte) (int, error) {
	select {
	case c.typed <- bytes.Clone(typed):
		return len(typed), nil
	case <-c.done:
		return 0, io.ErrClosedPipe
	}
}

// Leave closes the prompt, if it is open, before the terminal goes to someone else.
func (c *Console) Leave() {
	left := make(chan struct{})
	select {
	case c.leave <- left:
		<-left
	case <-c.done:
	}
}

// Finish is for when the command has ended. Nothing more is asked, so Show can pass on the rest of the output.
func (c *Console) Finish() {
	c.stop()
	c.Leave()
}

// Show passes the command's output on until there is no more.
func (c *Console) Show() {
	defer close(c.done)
	defer c.stop()
	go c.readOutput()
	toCommand := make(chan []byte)
	defer close(toCommand)
	go func() {
		for keys := range toCommand {
			_, _ = c.pty.Master.Write(keys)
		}
	}()
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, unix.SIGWINCH)
	defer signal.Stop(resized)

	for c.step(toCommand, resized) {
		if c.prompt != nil {
			c.advance(time.Now())
		}
		if c.prompt == nil {
			c.announce(time.Now())
		}
	}
	c.waiting = nil
	c.announce(time.Now())
}

// step handles one event, and reports whether there can be more output.
func (c *Console) step(toCommand chan<- []byte, resized <-chan os.Signal) bool {
	output, typed := c.output, c.typed
	var ticks <-chan time.Time
	if c.prompt != nil {
		output = nil
	}
	if len(c.unread) == 0 {
		toCommand = nil
	}
	if len(c.waiting) > 0 || c.prompt != nil {
		ticks = time.After(tick)
	} else if len(c.unread) > maxUnread {
		typed = nil
	}
	select {
	case chunk, more := <-output:
		c.pass(chunk)
		return more
	case chunk := <-typed:
		c.take(chunk, time.Now())
	case toCommand <- c.unread:
		c.unread = nil
	case frame, more := <-c.frames:
		c.hear(frame, time.Now())
		if !more {
			c.frames = nil
			c.close()
		}
	case <-resized:
		c.resize()
	case left := <-c.leave:
		c.close()
		close(left)
	case <-ticks:
	}
	return true
}

func (c *Console) readOutput() {
	defer close(c.output)
	buffer := make([]byte, 32<<10)
	for {
		n, err := c.pty.Master.Read(buffer)
		if err != nil {
			return
		}
		c.output <- bytes.Clone(buffer[:n])
	}
}

func (c *Console) write(text string) { _, _ = io.WriteString(c.terminal, text) }

// pass shows output of the command's.
func (c *Console) pass(chunk []byte) {
	_, _ = c.terminal.Write(chunk)
	c.screen.follow(chunk)
	c.banner.overdrawn = true
	if len(chunk) >= floodSize {
		c.floodUntil = time.Now().Add(floodMemory)
	}
}

// pause lets the command finish what it is in the middle of, or else cuts that short.
func (c *Console) pause() {
	deadline := time.After(restWithin)
	for more := true; more && !c.screen.atRest(); {
		var chunk []byte
		select {
		case chunk, more = <-c.output:
			c.pass(chunk)
		case <-deadline:
			more = false
		}
	}
	c.write(c.screen.interrupt())
}

// take sorts what the terminal sent into the command's and ours.
func (c *Console) take(chunk []byte, now time.Time) {
	for _, in := range c.keyboard.read(chunk, now) {
		switch {
		case len(c.owed) > 0 && in.sequence == c.owed[0]:
			c.owed = c.owed[1:]
		case c.prompt != nil:
			c.receive(in, now)
		case in.key == keyOpen:
			c.open(now)
		default:
			c.forward(in.bytes)
		}
	}
}

// forward drops keys only while something waits: a command that reads none must not keep Ctrl-] from being heard.
func (c *Console) forward(keys []byte) {
	if len(c.unread) <= maxUnread || len(c.waiting) == 0 {
		c.unread = append(c.unread, keys...)
	}
}

// hear handles a frame from the daemon.
func (c *Console) hear(frame proto.Frame, now time.Time) {
	var request proto.Approval
	var warning proto.Expiring
	var settled proto.Settled
	var failure proto.Notice
	switch {
	case frame.Kind == "":
		c.waiting = nil
		if c.prompt != nil && c.prompt.phase != idle {
			c.prompt.phase = over
			c.end("the daemon has gone, or the session is over", now)
		}
	case frame.Decode(&request) == nil:
		requests := slices.IndexFunc(c.waiting, func(q question) bool { return !q.isRequest() })
		if requests < 0 {
			requests = len(c.waiting)
		}
		c.waiting = slices.Insert(c.waiting, requests, question{Approval: request})
		c.ring()
	case frame.Decode(&warning) == nil:
		c.waiting = append(c.waiting, question{Approval: proto.Approval{ID: warning.ID}, expires: warning.At})
		c.ring()
	case frame.Decode(&settled) == nil:
		c.waiting = slices.DeleteFunc(c.waiting, func(q question) bool { return q.ID == settled.ID })
		if c.prompt != nil && c.prompt.ID == settled.ID {
			c.end(settled.Outcome, now)
		}
	case frame.Decode(&failure) == nil && c.prompt != nil && c.prompt.phase == answered:
		c.prompt.phase = asking
		c.prompt.remark = failure.Message
		c.draw()
	}
}

func (c *Console) ring() {
	if c.prompt == nil {
		c.pause()
	}
	c.write("\a")
}

func (c *Console) resize() {
	size := terminalSize()
	if int(size.Rows) == c.screen.rows && int(size.Cols) == c.cols {
		return
	}
	c.screen.rows = int(size.Rows)
	c.cols = int(size.Cols)
	c.screen.exact = false
	if p := c.prompt; p != nil && p.phase <= asking {
		c.begin(p.question, time.Now()) // its lines are others now
	}
}
