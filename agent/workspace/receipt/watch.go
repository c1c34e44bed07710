package receipt

import (
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/workspace/hold"
	"clawagent/internal/peer"
)

const (
	lookEvery = 500 * time.Millisecond
	// settle lets a program finish writing the file that it has just made.
	settle = 100 * time.Millisecond
	// A search for new repositories takes at most this share of the time.
	searchShare = 100
	searchEvery = 2 * time.Second
)

// A watch is the keeper's state for one session.
type watch struct {
	id        string
	owner     peer.ID
	workspace string
	folder    folder

	// These are guarded by the keeper's mu.
	acts    Acts
	unsaved bool
	begun   bool

	// These belong to the watch's goroutine.
	state      *hold.State
	found      *hold.Survey
	nextSearch time.Time
	seen       hold.Fingerprint
}

func (w *watch) count(record *audit.Record) {
	if w.acts.count(w.id, record) {
		w.unsaved = true
	}
}

// actsOf returns a copy of what is counted so far, and whether that has grown since the last call.
func (k *Keeper) actsOf(w *watch) (Acts, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	unsaved := w.unsaved
	w.unsaved = false
	return w.acts.clone(), unsaved
}

// watch follows a session until its receipt is finished, and finishes it if its claw-run dies.
func (k *Keeper) watch(w *watch) {
	k.mu.Lock()
	w.begun = true
	k.mu.Unlock()
	k.tasks.Go(func() {
		for tick := time.Tick(lookEvery); ; {
			select {
			case <-k.ctx.Done():
				k.save(w)
				return
			case <-tick:
			}
			switch {
			case !w.folder.isOpen():
				k.forget(w.id)
				return
			case !w.owner.Alive():
				awaitStragglers()
				_, _, err := k.finish(w, nil)
				k.report(err)
				return
			}
			k.save(w)
			k.report(w.look())
		}
	})
}

func (k *Keeper) report(err error) {
	if err != nil {
		k.warn(err)
	}
}

func (k *Keeper) save(w *watch) {
	if acts, unsaved := k.actsOf(w); unsaved {
		_, err := w.folder.update(func(r *Receipt) {
			if !r.finished() {
				r.Acts = acts
			}
		})
		k.report(err)
	}
}

// look holds what has appeared since the last look.
func (w *watch) look() error {
	if w.state == nil {
		r, err := w.folder.load()
		if err != nil {
			return err
		}
		w.state = r.Hold
	}
	if !w.state.Hold {
		return nil
	}
	if start := time.Now(); start.After(w.nextSearch) {
		w.found = w.state.Survey()
		w.nextSearch = time.Now().Add(max(searchEvery, searchShare*time.Since(start)))
	}
	now := w.state.Fingerprint(w.found)
	if now.Equal(w.seen) {
		return nil
	}
	w.seen = now // from before the sweep, so that nothing written during it is taken as seen
	time.Sleep(settle)
	_, err := w.folder.update(func(r *Receipt) {
		if !r.finished() {
			r.Hold.Sweep(w.found)
		}
	})
	return err
}
