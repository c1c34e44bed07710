package receipt

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/workspace/snapshot"
)

// fixture returns a book that holds testdata/v1: one session, which changed a file, pushed and planted a hook.
func fixture(t *testing.T) *Book {
	state := t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	if err := os.CopyFS(state+"/clawagent", os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	return UserBook()
}

func TestVersion1Opens(t *testing.T) {
	b := fixture(t)
	report, err := b.Report("day")
	if err != nil {
		t.Fatal(err)
	}
	text := new(strings.Builder)
	text.WriteString(report.Text(true))
	if err := b.Diff(text, io.Discard, "", nil); err != nil {
		t.Fatal(err)
	}
	if err := b.Accept(text, "0123", func(string) bool { return false }); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"exit status 3", "agent/a", "github-token", "-before\n+after\n", "| planted"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func TestPruningKeepsWhatIsHeldAndWhatIsLive(t *testing.T) {
	b := fixture(t)
	old := &Receipt{ID: "old", Started: time.Now(), Finished: time.Now()}
	live := &Receipt{ID: "live", Started: time.Now(), Workspace: t.TempDir()}
	for _, r := range []*Receipt{old, live} {
		if err := b.folderOf(r).create(r); err != nil {
			t.Fatal(err)
		}
	}
	b.prune(time.Hour, 10)
	if len(b.folders()) != 3 {
		t.Errorf("a young receipt was pruned: %v", b.folders())
	}
	b.prune(0, 10)
	if left := b.folders(); len(left) != 2 || left[0].id() != "live" {
		t.Errorf("left: %v", left)
	}

	if _, err := b.snapshots.Take(context.Background(), live.ID, live.Workspace, new(snapshot.Progress)); err != nil {
		t.Fatal(err)
	}
	for _, limits := range []struct {
		age  time.Duration
		size int64
		kept bool
	}{{time.Hour, 1 << 20, true}, {time.Hour, 0, false}} {
		if err := b.snapshots.Prune(limits.age, limits.size, func(id string) bool { return id == live.ID }); err != nil {
			t.Fatal(err)
		}
		if err := b.Diff(io.Discard, io.Discard, "day", nil); (err == nil) != limits.kept {
			t.Errorf("with %+v: %v", limits, err)
		}
		if _, err := b.snapshots.Changes(live.ID, live.Workspace); err != nil {
			t.Errorf("with %+v, the live session's: %v", limits, err)
		}
	}
}

func TestAFloodOfWritesIsBounded(t *testing.T) {
	var acts Acts
	for i := range 10 * maxDistinct {
		acts.count("s", &audit.Record{
			Seq: uint64(i + 1), Session: "s", Kind: audit.HTTP, Decision: "allow", Method: "POST", Path: fmt.Sprint("/", i),
		})
	}
	if len(acts.Writes) != maxDistinct+1 || acts.Writes.total() != 10*maxDistinct {
		t.Errorf("%d entries count %d writes", len(acts.Writes), acts.Writes.total())
	}
}
