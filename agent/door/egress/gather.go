package egress

import (
	"io"
	"sync"
	"time"
)

const (
	gatherSize  = 256 << 10
	gatherDelay = time.Millisecond
)

// A gatherer joins writes. TLS writes 16 KiB at a time, and in a download those system calls are most of the work.
type gatherer struct {
	mu    sync.Mutex
	to    io.Writer
	users int // while there are none, writes go straight through
	held  []byte
	timer *time.Timer
	err   error // of a write whose caller had already returned
}

// Gather lets each write wait a millisecond or two for more, until stop is called.
func (s *Socket) Gather() (stop func()) {
	g := &s.out
	g.mu.Lock()
	defer g.mu.Unlock()
	g.users++
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.users--
		g.send()
		g.held = nil
	}
}

func (g *gatherer) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.err != nil {
		return 0, g.err
	}
	if g.users == 0 {
		return g.to.Write(p)
	}
	if len(g.held) == 0 {
		g.timer = time.AfterFunc(gatherDelay, g.flush)
	}
	g.held = append(g.held, p...)
	if len(g.held) >= gatherSize {
		g.send()
	}
	return len(p), g.err
}

func (g *gatherer) flush() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.send()
}

// send writes what is held. The caller holds the mutex.
func (g *gatherer) send() {
	if len(g.held) > 0 {
		g.timer.Stop()
		_, g.err = g.to.Write(g.held)
		g.held = g.held[:0]
	}
}
