package receipt

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"clawagent/agent/workspace/hold"
	"clawagent/agent/workspace/snapshot"
	"clawagent/internal/printable"
	"clawagent/proto"
)

// awaitStragglers gives a sandbox whose claw-run has died the time to die too.
func awaitStragglers() { time.Sleep(300 * time.Millisecond) }

// Finish completes the receipt of a session whose sandbox is gone.
func (b *Book) Finish(m proto.Finish) (proto.Finished, error) {
	all := b.folders()
	i := slices.IndexFunc(all, func(f folder) bool { return f.id() == m.Session })
	if i < 0 {
		return proto.Finished{}, fmt.Errorf("session %.40q has no receipt", m.Session)
	}
	return summarize(b.finish(all[i], m.Status, nil))
}

// finish makes the last sweep, and keeps what the session changed. The daemon gives the acts that it has counted.
// The receipt is nil only if it could not be read.
func (b *Book) finish(f folder, status *int, acts *Acts) (*Receipt, snapshot.Changes, error) {
	var changes snapshot.Changes
	var failed error
	r, err := f.update(func(r *Receipt) {
		if r.finished() {
			return
		}
		if acts != nil {
			r.Acts = *acts
		} else {
			failed = b.catchUp(r)
		}
		r.Finished = time.Now()
		r.Status = cmp.Or(exitOf(status), r.Acts.Status)
		r.Committed = r.Head != hold.Head(r.Workspace)
		r.Hold.End()
		if r.Snapshot {
			var err error
			changes, err = b.snapshots.Finish(r.ID, r.Workspace)
			failed = errors.Join(failed, err)
		}
	})
	if err == nil {
		r.Hold.Tidy()
		_ = os.Remove(f.openMark())
	}
	return r, changes, errors.Join(err, failed)
}

func summarize(r *Receipt, changes snapshot.Changes, err error) (proto.Finished, error) {
	if r == nil {
		return proto.Finished{}, err
	}
	var parts []string
	add := func(n int, one, many string) {
		if n > 0 {
			parts = append(parts, counted(n, one, many))
		}
	}
	add(len(changes.Listed()), "file changed", "files changed")
	add(len(r.Acts.Pushes), "ref pushed", "refs pushed")
	add(r.Acts.Tools.total(), "tool call", "tool calls")
	add(len(r.Acts.Hosts), "host", "hosts")
	add(r.Acts.Refused.total(), "refusal", "refusals")
	add(r.Acts.Approvals.total(), "answer of yours", "answers of yours")
	if r.Acts.Tainted {
		parts = append(parts, "tainted")
	}
	did := cmp.Or(strings.Join(parts, ", "), "nothing to report")
	warnings := leftBehind(r)
	if err != nil {
		warnings = append(warnings, "the receipt is not whole: "+err.Error())
	}
	return proto.Finished{
		Summary: fmt.Sprintf("%s; see `clawagent report %s`", did, r.ID),
		Warning: printable.Text(strings.Join(warnings, "; ")),
	}, nil
}

// leftBehind names what would run outside.
func leftBehind(r *Receipt) (warnings []string) {
	if held := r.Hold.Waiting(); len(held) > 0 {
		warnings = append(warnings, fmt.Sprintf("held, since git would run it outside: %s; see `clawagent accept %s`",
			r.some(held), r.ID))
	}
	if len(r.Hold.Named) > 0 {
		warnings = append(warnings, "look before you go on, since it may run outside: "+r.some(r.Hold.Named))
	}
	return warnings
}

func (r *Receipt) some(findings []hold.Finding) string {
	const most = 6
	var names []string
	for _, f := range findings {
		if name := r.nameOf(f); !slices.Contains(names, name) && len(names) <= most {
			names = append(names, name)
		}
	}
	if len(names) > most {
		names[most] = "and more, which the report lists"
	}
	return strings.Join(names, ", ")
}

func (r *Receipt) nameOf(f hold.Finding) string {
	if f.Key != "" {
		return f.Key + " in " + r.relative(f.Path)
	}
	return r.relative(f.Path)
}

func (r *Receipt) relative(path string) string {
	if r.Workspace == "" {
		return path
	}
	return strings.TrimPrefix(path, r.Workspace+"/")
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
