package receipt

import (
	"context"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/workspace/hold"
	"clawagent/internal/peer"
	"clawagent/sandbox/worker"
)

const (
	lookEvery = 500 * time.Millisecond
	// settle lets a program finish writing the file that it has just made.
	settle = 100 * time.Millisecond
	// A search for new repositories takes at most this share of the time.
	searchShare = 100
	// retryEvery is for a last sweep that has failed.
	retryEvery  = time.Minute
	searchEvery = 2 * time.Second
)

// A watch is the tracker's state for one session.
type watch struct {
	id        string
	owner     peer.ID
	workspace string
	folder    folder
	worker    *worker.Worker
	starting  chan struct{} // made when Begin starts, and closed when it returns

	// These are guarded by the tracker's mu.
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
func (t *Tracker) actsOf(w *watch) (Acts, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	unsaved := w.unsaved
	w.unsaved = false
	return w.acts.clone(), unsaved
}

// watch follows a session until its receipt is finished, and finishes it if its claw-run dies.
func (t *Tracker) watch(w *watch) {
	t.mu.Lock()
	w.begun = true
	t.mu.Unlock()
	t.tasks.Go(func() {
		for tick := time.Tick(lookEvery); ; {
			select {
			case <-t.ctx.Done():
				t.save(w)
				w.worker.Close()
				return
			case <-tick:
			}
			switch {
			case !w.folder.isOpen():
				t.forget(w)
				return
			case !w.owner.Alive():
				awaitStragglers()
				_, err := t.finish(w, nil)
				t.report(err)
				if err != nil {
					tick = time.Tick(retryEvery)
				}
				continue
			}
			t.save(w)
			if err := w.look(t.ctx); w.folder.isOpen() && t.ctx.Err() == nil {
				t.report(err)
			}
		}
	})
}

func (t *Tracker) report(err error) {
	if err != nil {
		t.warn(err)
	}
}

func (t *Tracker) save(w *watch) {
	if acts, unsaved := t.actsOf(w); unsaved {
		_, err := w.folder.update(func(r *Receipt) error {
			if !r.finished() {
				r.Acts = acts
			}
			return nil
		})
		t.report(err)
	}
}

// look holds what has appeared since the last look.
func (w *watch) look(ctx context.Context) (err error) {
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
		if w.found, err = surveyJob.Run(ctx, w.worker, w.state); err != nil {
			return err
		}
		w.nextSearch = time.Now().Add(max(searchEvery, searchShare*time.Since(start)))
	}
	now, err := fingerprintJob.Run(ctx, w.worker, files{Hold: w.state, Found: w.found})
	if err != nil || now.Equal(w.seen) {
		return err
	}
	time.Sleep(settle)
	_, err = w.folder.update(func(r *Receipt) error {
		if r.finished() {
			return nil
		}
		state, err := sweepJob.Run(ctx, w.worker, files{Hold: r.Hold, Found: w.found})
		r.takeHold(state)
		return err
	})
	if err == nil {
		w.seen = now // from before the sweep, so that nothing written during it is taken as seen
	}
	return err
}
