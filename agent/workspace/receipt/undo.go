package receipt

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"clawagent/agent/workspace/snapshot"
	"clawagent/internal/printable"
	"clawagent/internal/safefs"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/worker"
)

// Diff writes a session's changes to some paths, or to all, in the unified format. Remarks go to notes.
func (store *Store) Diff(out, notes io.Writer, session string, paths []string) error {
	r, err := store.find(session)
	if err != nil {
		return err
	}
	using := store.workerFor(r, false)
	defer using.Close()
	changes, err := store.changes(r, using, paths)
	if err != nil {
		return err
	}
	say(notes, r.sharing())
	for c := range slices.Chunk(changes.Listed(), 1) {
		text, err := diffJob.Run(context.Background(), using, files{Snapshots: store.snapshots, Changes: c})
		if err != nil {
			return err
		}
		if _, err := io.WriteString(out, text); err != nil {
			return err
		}
	}
	return nil
}

func say(out io.Writer, line string) {
	if line != "" {
		fmt.Fprintln(out, printable.Text(line))
	}
}

// changes returns those in or below the paths, or all.
func (store *Store) changes(r *Receipt, using *worker.Worker, paths []string) (snapshot.Changes, error) {
	if !r.Snapshot {
		return nil, fmt.Errorf("session %s has no snapshot: %s", r.ID, r.NoSnapshot)
	}
	all, err := changesJob.Run(context.Background(), using, store.filesOf(r))
	if err != nil {
		return nil, fmt.Errorf("session %s: %w", r.ID, err)
	}
	if len(paths) == 0 {
		return all, nil
	}
	var wanted []string
	for _, path := range paths {
		whole := r.resolve(path)
		if !slices.ContainsFunc(all, func(c snapshot.Change) bool { return guard.Within(r.Workspace+"/"+c.Path, whole) }) {
			return nil, fmt.Errorf("session %s did not change %q; `clawagent report --all %[1]s` lists what it did",
				r.ID, whole)
		}
		wanted = append(wanted, whole)
	}
	return slices.DeleteFunc(all, func(c snapshot.Change) bool {
		return !slices.ContainsFunc(wanted, func(path string) bool { return guard.Within(r.Workspace+"/"+c.Path, path) })
	}), nil
}

// resolve reads a path from the current folder if that is in the workspace, and else from the workspace.
func (r *Receipt) resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	here, _ := filepath.Abs(".")
	if here = guard.Real(here); !guard.Within(here, r.Workspace) {
		here = r.Workspace
	}
	return filepath.Join(here, path)
}

// UndoOptions are the flags and arguments of `clawagent undo`.
type UndoOptions struct {
	Session string
	Paths   []string
	DryRun  bool
	Force   bool
}

// Undo takes back a session's changes to its workspace, and says what it does.
func (store *Store) Undo(out io.Writer, o UndoOptions) error {
	r, err := store.find(o.Session)
	if err != nil {
		return err
	}
	if !r.finished() {
		return fmt.Errorf("session %s is still running; end it first, or run `clawagent revoke --kill %[1]s`", r.ID)
	}
	if r.Snapshot && !o.DryRun {
		if err := safefs.MkdirAll(r.Workspace); err != nil { // the worker can be shown only a folder that exists
			return fmt.Errorf("the workspace is no longer a folder (%w); move what has taken its place aside", err)
		}
	}
	using := store.workerFor(r, !o.DryRun)
	defer using.Close()
	changes, err := store.changes(r, using, o.Paths)
	if err != nil {
		return err
	}
	steps, err := planJob.Run(context.Background(), using, files{Workspace: r.Workspace, Changes: changes, Force: o.Force})
	if err != nil {
		return err
	}
	undo := &Receipt{ID: newID(), Undoes: r.ID, Workspace: r.Workspace, Started: time.Now(), Snapshot: true}
	undo.Command = []string{"clawagent", "undo", r.ID}
	undo.Hidden, undo.Unconfined = r.Hidden, r.Unconfined
	undo.Finished = undo.Started
	acts := !o.DryRun && slices.ContainsFunc(steps, func(s snapshot.Step) bool { return s.Due() })
	if acts {
		if err := store.folderOf(undo).create(undo); err != nil {
			return fmt.Errorf("nothing is undone, because the undo cannot be recorded: %w", err)
		}
		job := store.filesOf(undo)
		job.Steps = steps
		if steps, err = undoJob.Run(context.Background(), using, job); err != nil {
			return err
		}
	}
	failed := tellSteps(out, steps, o.DryRun)
	if len(steps) == 0 {
		say(out, "nothing to undo in "+r.Workspace)
	}
	say(out, r.sharing())
	for _, what := range r.beyondUndo() {
		say(out, "cannot be taken back: "+what)
	}
	if acts {
		say(out, fmt.Sprintf("`clawagent undo %s` takes this undo in %s back", undo.ID, r.Workspace))
	}
	if failed > 0 {
		return errors.New(counted(failed, "path is", "paths are") + " left as they were")
	}
	return nil
}

func newID() string {
	id := make([]byte, 6)
	_, _ = rand.Read(id)
	return hex.EncodeToString(id)
}

func tellSteps(out io.Writer, steps []snapshot.Step, dryRun bool) (failed int) {
	remove, restore := "removed ", "restored "
	if dryRun {
		remove, restore = "would remove ", "would restore "
	}
	for _, step := range steps {
		switch {
		case step.Stays != "":
			say(out, fmt.Sprintf("cannot be taken back: %s (%s)", step.Shown(), step.Stays))
		case step.Err != "":
			failed++
			say(out, fmt.Sprintf("left %s: %v", step.Shown(), step.Err))
		case step.After.Mode == 0:
			say(out, remove+step.Shown())
		default:
			say(out, restore+step.Shown())
		}
	}
	return failed
}

func (r *Receipt) beyondUndo() []string {
	things := r.Acts.Pushes.names()
	if r.Committed {
		things = append(things, "its commits and checkouts, which `git reflog` lists")
	}
	if writes := r.Acts.Writes.withNumbers(); len(writes) > 3 {
		things = append(things, strings.Join(writes[:3], ", ")+", and the other writes in its report")
	} else {
		things = append(things, writes...)
	}
	return things
}
