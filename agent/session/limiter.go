package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrBusy starts each refusal that is for a limit on a session's use of the daemon.
var ErrBusy = errors.New("server busy")

// A Limiter bounds how much of one thing is in use: a number of connections, say, or of bytes.
type Limiter struct {
	name string                  // of one such thing, as `revoke` reports it
	why  func(size int64) string // explains a refusal, and names the cure
	// refill, if set, is how long all of it takes to come back by itself. Such a limiter meters a rate.
	refill time.Duration

	mu    sync.Mutex
	size  int64
	used  float64
	at    time.Time     // when used was last brought up to date
	freed chan struct{} // closed at the next release, if anything waits for one
}

// Resize sets the limit. What is in use stays so.
func (l *Limiter) Resize(size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.size = size
}

// TryAcquire takes n, or fails with ErrBusy. Call release once, when it is no longer in use.
func (l *Limiter) TryAcquire(n int64) (release func(), err error) {
	if _, err := l.take(n); err != nil {
		return nil, err
	}
	return func() { l.Add(-n) }, nil
}

// Acquire is TryAcquire, but waits a while for others to release theirs.
func (l *Limiter) Acquire(ctx context.Context, n int64) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for {
		freed, err := l.take(n)
		if err == nil {
			return func() { l.Add(-n) }, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, err
		}
	}
}

func (l *Limiter) take(n int64) (freed <-chan struct{}, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(0)
	if l.used+float64(n) <= float64(l.size) {
		l.add(n)
		return nil, nil
	}
	if l.freed == nil {
		l.freed = make(chan struct{})
	}
	return l.freed, fmt.Errorf("%w: %s", ErrBusy, l.why(l.size))
}

// Add counts n more as used, even past the limit. A negative n gives that much back.
func (l *Limiter) Add(n int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(n)
	if n < 0 && l.freed != nil {
		close(l.freed)
		l.freed = nil
	}
}

func (l *Limiter) add(n int64) {
	if l.refill > 0 {
		now := time.Now()
		l.used = max(0, l.used-float64(l.size)*float64(now.Sub(l.at))/float64(l.refill))
		l.at = now
	}
	l.used = max(0, l.used+float64(n))
}
