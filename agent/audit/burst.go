package audit

import (
	"sync/atomic"
	"time"
)

const (
	// maxDelay is how long a queued record, and the head, may wait in a burst.
	maxDelay = 20 * time.Millisecond
	// A burst is on while records are burstLead ahead of a rate of one in each usualGap.
	usualGap  = time.Millisecond
	burstLead = 16 * usualGap
)

// A burst tells when records come so fast that the log must save system calls.
type burst struct {
	on  atomic.Bool
	due time.Time // when the records so far would have come at the usual rate; guarded by the log's mu
}

// count notes the records that are written now.
func (b *burst) count(records int, now time.Time) {
	lead := max(b.due.Sub(now), 0) + time.Duration(records)*usualGap
	b.due = now.Add(min(lead, 2*burstLead))
	b.on.Store(lead > burstLead)
}
