package receipt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/workspace/hold"
	"clawagent/agent/workspace/snapshot"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

// A Keeper is the daemon's part: it begins receipts, counts records as they are written, and watches the folders.
type Keeper struct {
	book  *Book
	ctx   context.Context
	warn  func(error)
	tasks sync.WaitGroup

	joining sync.Mutex // orders the sessions that start in one folder at once

	mu     sync.Mutex // the log waits for it, so no file is touched under it
	open   map[string]*watch
	pruned time.Time
}

// NewKeeper takes up the receipts that the last daemon left, and finishes those whose sessions are gone.
// It must see every record from now on. Its work stops with ctx.
func NewKeeper(ctx context.Context, book *Book, warn func(error)) *Keeper {
	k := &Keeper{book: book, ctx: ctx, warn: warn, open: map[string]*watch{}}
	for _, f := range book.unfinished() {
		r, err := book.current(f)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			warn(err)
		}
		if r != nil && r.Hold != nil && !r.finished() {
			k.watch(k.track(r))
		}
	}
	k.pruneSoon()
	return k
}

// Wait returns once the keeper has stopped, and has saved what it counted.
func (k *Keeper) Wait() { k.tasks.Wait() }

// Observe counts a record.
func (k *Keeper) Observe(record *audit.Record) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w := k.open[record.Session]; w != nil {
		w.count(record)
		return
	}
	for _, w := range k.open { // it may be a child's
		w.count(record)
	}
}

func (k *Keeper) track(r *Receipt) *watch {
	w := &watch{id: r.ID, owner: r.Owner, workspace: r.Workspace, folder: k.book.folderOf(r), acts: r.Acts.clone()}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.open[r.ID] = w
	return w
}

func (k *Keeper) forget(id string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.open, id)
}

func (k *Keeper) watched() []*watch {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Values(k.open))
}

// A Plan says how a session's folders are to be kept.
type Plan struct {
	Write    []string
	Hold     bool
	Snapshot bool
	// Tell shows a line to the user. An error means that the launch is given up.
	Tell func(string) error
}

// Open starts counting for a session that has no record yet. Begin or Drop must follow.
func (k *Keeper) Open(r *Receipt) { k.track(r) }

// Drop forgets a session that did not get as far as Begin.
func (k *Keeper) Drop(id string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w := k.open[id]; w != nil && !w.begun {
		delete(k.open, id)
	}
}

// Begin notes how a session's folders are, just before its command starts.
func (k *Keeper) Begin(r *Receipt, plan Plan) error {
	f := k.book.folderOf(r)
	var taking sync.WaitGroup
	taking.Go(func() { k.snapshot(r, plan) })
	state, found := hold.Begin(string(f), r.Workspace, plan.Write, k.book.snapshots.Own, plan.Hold)
	taking.Wait()
	r.Hold = state
	r.Head = hold.Head(r.Workspace)

	k.joining.Lock()
	defer k.joining.Unlock()
	var own *watch
	for _, w := range k.watched() {
		if w.id == r.ID {
			own = w
		} else if overlap(w.workspace, r.Workspace) {
			join(r, w.folder, found)
		}
	}
	r.Acts, _ = k.actsOf(own)
	if err := f.create(r); err != nil {
		return err
	}
	k.watch(own)
	return nil
}

func overlap(a, b string) bool {
	return a != "" && b != "" && (guard.Within(a, b) || guard.Within(b, a))
}

// join tells a new session and a running one of each other.
func join(r *Receipt, running folder, found *hold.Survey) {
	_, _ = running.update(func(older *Receipt) {
		if !older.finished() {
			older.Shared = append(older.Shared, r.ID)
			r.Shared = append(r.Shared, older.ID)
			r.Hold.Follow(older.Hold, found)
		}
	})
}

func (k *Keeper) snapshot(r *Receipt, plan Plan) {
	switch {
	case !plan.Snapshot:
		r.NoSnapshot = "its profile does not have `snapshot: true`"
		return
	case r.Workspace == "":
		r.NoSnapshot = "it had no workspace"
		return
	}
	ctx, cancel := context.WithCancel(k.ctx)
	var progress snapshot.Progress
	var telling sync.WaitGroup
	telling.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				if plan.Tell(progress.String()) != nil {
					cancel()
				}
			}
		}
	})
	var err error
	r.LeftOut, err = k.book.snapshots.Take(ctx, r.ID, r.Workspace, &progress)
	cancel()
	telling.Wait()
	r.Snapshot = err == nil
	if err != nil {
		r.NoSnapshot = err.Error()
		_ = plan.Tell(fmt.Sprintf("this session has no snapshot, and so no diff or undo: %v", err))
	}
}

// Finish completes the receipt of a session whose sandbox is gone.
func (k *Keeper) Finish(m proto.Finish) (proto.Finished, error) {
	k.mu.Lock()
	w := k.open[m.Session]
	k.mu.Unlock()
	if w == nil {
		return k.book.Finish(m)
	}
	return summarize(k.finish(w, m.Status))
}

func (k *Keeper) finish(w *watch, status *int) (*Receipt, snapshot.Changes, error) {
	defer k.pruneSoon()
	defer k.forget(w.id)
	acts, _ := k.actsOf(w)
	return k.book.finish(w.folder, status, &acts)
}
