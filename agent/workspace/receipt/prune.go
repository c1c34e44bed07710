package receipt

import (
	"os"
	"slices"
	"time"

	"clawagent/agent/workspace/snapshot"
)

// What is kept, as docs/limits.md states.
const (
	keepFor    = 90 * 24 * time.Hour
	keepMost   = 2000
	pruneEvery = 10 * time.Minute
)

func (k *Keeper) pruneSoon() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.pruned) < pruneEvery {
		return
	}
	k.pruned = time.Now()
	live := func(id string) bool {
		return slices.ContainsFunc(k.watched(), func(w *watch) bool { return w.id == id })
	}
	go func() {
		k.book.prune(keepFor, keepMost)
		_ = k.book.snapshots.Prune(snapshot.KeepFor, snapshot.KeepBytes, live) // busy: the next time will do
	}()
}

// prune removes old receipts, but none that holds something for a person to accept.
func (b *Book) prune(age time.Duration, most int) {
	for i, f := range b.folders() {
		info, err := os.Stat(string(f))
		if err != nil || i < most && time.Since(info.ModTime()) < age || f.isOpen() {
			continue
		}
		if r, err := f.load(); err == nil && len(r.waiting()) == 0 {
			_ = os.RemoveAll(string(f))
		}
	}
}
