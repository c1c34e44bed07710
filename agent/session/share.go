package session

import (
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A tally is what a family holds of the daemon's descriptors and memory.
// It has one, so that child sessions do not multiply the limits on those.
type tally struct {
	mu   sync.Mutex
	held map[string]int

	reserved *semaphore.Weighted // bytes
}

func newTally() *tally {
	return &tally{held: map[string]int{}, reserved: semaphore.NewWeighted(maxReserved)}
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

// ErrBusy starts each refusal that is for a limit on a session's use of the daemon.
var ErrBusy = errors.New("server busy")

func busy(what string, limit int) error {
	const format = "%w: the session is at its limit of %d %ss at a time; try again when one has finished"
	return fmt.Errorf(format, ErrBusy, limit, what)
}
