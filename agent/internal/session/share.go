package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// A tally is what a family holds of the daemon's descriptors and memory.
// It has one, so that child sessions do not multiply the limits on those.
type tally struct {
	mu   sync.Mutex
	held map[string]int
	// memory is made by the first Reserve.
	memory *semaphore.Weighted
}

// Take counts n more of something against the family, unless that would pass limit.
// Unlike Begin, it works after the session's end.
func (s *Session) Take(what string, n, limit int) bool {
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	if s.family.held[what]+n > limit {
		return false
	}
	s.family.held[what] += n
	return true
}

// Release undoes Take.
func (s *Session) Release(what string, n int) {
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	s.family.held[what] -= n
}

// BeginShared is Begin with one limit for the whole family.
func (s *Session) BeginShared(what string, limit int) (func(), error) {
	done, err := s.Begin(what, limit)
	if err != nil {
		return nil, err
	}
	limit = Share(limit)
	if !s.Take(what, 1, limit) {
		done()
		return nil, busy(what, limit)
	}
	return func() {
		s.Release(what, 1)
		done()
	}, nil
}

const (
	maxMemory  = 64 << 20
	memoryWait = 10 * time.Second
)

// Reserve takes bytes from the family's share of the daemon's memory, and waits a while if that is used up.
func (s *Session) Reserve(ctx context.Context, bytes int64) (release func(), err error) {
	s.family.mu.Lock()
	if s.family.memory == nil {
		s.family.memory = semaphore.NewWeighted(maxMemory)
	}
	memory := s.family.memory
	s.family.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, memoryWait)
	defer cancel()
	if memory.Acquire(ctx, bytes) != nil {
		return nil, fmt.Errorf(
			"%w: the session's open replies take all of its %d MiB for decoding; read or close some, or ask for gzip",
			ErrBusy, maxMemory>>20)
	}
	return func() { memory.Release(bytes) }, nil
}

// ErrBusy starts each refusal that is for a limit on a session's use of the daemon.
var ErrBusy = errors.New("server busy")

func busy(what string, limit int) error {
	const format = "%w: the session is at its limit of %d %ss at a time; try again when one has finished"
	return fmt.Errorf(format, ErrBusy, limit, what)
}
