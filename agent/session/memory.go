package session

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"time"
)

const (
	// maxReserved is for a family's large buffers. The limits on counts bound its small ones.
	maxReserved = 48 << 20
	reserveWait = 10 * time.Second
	// familyMemory is what the daemon may take for a family that is at all of its limits.
	familyMemory = 128 << 20
)

// Reserve takes bytes from the family's share of the daemon's memory, and waits a while if that is used up.
func (s *Session) Reserve(ctx context.Context, bytes int64) (release func(), err error) {
	reserved := s.family.reserved
	ctx, cancel := context.WithTimeout(ctx, reserveWait)
	defer cancel()
	if reserved.Acquire(ctx, bytes) != nil {
		return nil, fmt.Errorf("%w: the session's unfinished uploads and compressed replies take all of its %d MiB; "+
			"finish or close some, or ask for replies with Accept-Encoding: identity", ErrBusy, maxReserved>>20)
	}
	return func() { reserved.Release(bytes) }, nil
}

// fitMemory keeps garbage within the families' budgets. Left alone, the collector lets it
// grow as large as all that is in use. It is called with mu held.
func (t *Table) fitMemory() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	var families int64
	for _, s := range t.sessions {
		if s.Parent == nil {
			families++
		}
	}
	debug.SetMemoryLimit(max(families, 1) * familyMemory)
}
