// Package batch tells when requests that run at the same time can share a system call.
package batch

import "sync/atomic"

const (
	// patience is how many writes in a row may find no company before a Gauge gives up.
	patience = 32
	// retry is after how many more it tries once again.
	retry = 128
)

// A Gauge says whether a write should first yield to the goroutines that are ready to run, so that they can add to it.
// That saves many clients a system call each, but only delays a single one. The zero value is ready to use.
type Gauge struct{ credit atomic.Int64 }

// Worthwhile is called once for each write.
func (g *Gauge) Worthwhile() bool {
	credit := g.credit.Add(-1)
	return credit >= 0 || credit%retry == 0
}

// Shared notes that a write has found company.
func (g *Gauge) Shared() { g.credit.Store(patience) }
