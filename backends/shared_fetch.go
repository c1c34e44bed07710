package backends

import (
	"context"
	"sync"
	"time"
)

// flights lets one piece of work serve all who wait for it. Unlike singleflight,
// it passes on what the work is waiting for, and cancels work that all have left.
type flights[T any] struct {
	mu     sync.Mutex
	flying map[string]*flight[T]
	active map[*flight[T]]bool // also those that all have left
}

type flight[T any] struct {
	cancel  context.CancelFunc
	waiters int
	notice  string
	noticed chan struct{} // closed and replaced when notice changes
	done    chan struct{}
	result  T
	err     error
}

// join waits for the work under key, which it starts if nobody has.
func (g *flights[T]) join(
	ctx context.Context,
	c call,
	key string,
	work func(context.Context, call) (T, error),
) (none T, _ error) {
	g.mu.Lock()
	f := g.flying[key]
	if f == nil {
		f = g.start(c, key, work)
	}
	f.waiters++
	g.mu.Unlock()
	for told := ""; ; {
		g.mu.Lock()
		notice, noticed := f.notice, f.noticed
		g.mu.Unlock()
		// Each waiter tells its own caller, so that one who does not listen holds up nobody else.
		if notice != told {
			c.notify(notice)
			told = notice
		}
		select {
		case <-noticed:
		case <-f.done:
			return f.result, f.err
		case <-ctx.Done():
			g.leave(key, f)
			return none, context.Cause(ctx)
		}
	}
}

func (g *flights[T]) start(c call, key string, work func(context.Context, call) (T, error)) *flight[T] {
	ctx, cancel := context.WithCancel(c.life)
	f := &flight[T]{cancel: cancel, noticed: make(chan struct{}), done: make(chan struct{})}
	if g.flying == nil {
		g.flying = map[string]*flight[T]{}
		g.active = map[*flight[T]]bool{}
	}
	g.flying[key], g.active[f] = f, true
	c.notify = func(message string) {
		g.mu.Lock()
		defer g.mu.Unlock()
		close(f.noticed)
		f.notice = message
		f.noticed = make(chan struct{})
	}
	go func() {
		defer cancel()
		f.result, f.err = work(ctx, c)
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.flying[key] == f {
			delete(g.flying, key)
		}
		delete(g.active, f)
		close(f.done)
	}()
	return f
}

func (g *flights[T]) leave(key string, f *flight[T]) {
	g.mu.Lock()
	f.waiters--
	last := f.waiters == 0 && g.flying[key] == f
	if last {
		delete(g.flying, key)
	}
	g.mu.Unlock()
	if last {
		f.cancel()
		f.settle()
	}
}

// settle gives cancelled work a moment to take down its dialog or program.
func (f *flight[T]) settle() {
	select {
	case <-f.done:
	case <-time.After(time.Second):
	}
}

// settle waits likewise for all the work, once it has been cancelled.
func (g *flights[T]) settle() {
	var all sync.WaitGroup
	g.mu.Lock()
	for f := range g.active {
		all.Go(f.settle)
	}
	g.mu.Unlock()
	all.Wait()
}
