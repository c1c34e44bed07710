package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"clawagent/agent/config"
	"clawagent/internal/atomicfile"
	"clawagent/internal/peer"
	"clawagent/proto"
)

// table returns a table whose clock the test moves, as a suspend does: with no timer firing.
func table(t *testing.T) (*Table, *atomic.Int64) {
	t.Helper()
	c, err := config.Parse("test", []byte("tools: {gh: {binary: /bin/true}}\nprofiles: {default: {ttl: 1h, tools: [gh]}}"))
	if err != nil {
		t.Fatal(err)
	}
	var now atomic.Int64
	table := NewTable(t.TempDir(), c, func(*Session) {})
	table.now = func() time.Duration { return time.Duration(now.Load()) }
	t.Cleanup(table.Leave)
	return table, &now
}

func TestTimeSpentSuspendedCounts(t *testing.T) {
	table, now := table(t)
	open := func(pid int, renew bool, parent *Session) *Session {
		s, _, err := table.Open(proto.Open{Launcher: proto.Default, Renew: renew}, peer.ID{PID: pid}, parent)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	plain, renewed := open(1, false, nil), open(2, true, nil)
	child := open(3, true, plain)
	now.Store(int64(59 * time.Minute))
	if len(table.Live()) != 3 {
		t.Fatal("a session ended early")
	}
	now.Store(int64(61 * time.Minute))
	if live := table.Live(); !slices.Equal(live, []*Session{renewed}) || !strings.Contains(plain.Err().Error(), "expired") {
		t.Errorf("%d sessions are live; the child: %v", len(live), child.Err())
	}
	if _, err := plain.Begin(plain.Limits.Tools); err == nil {
		t.Error("work began in an expired session")
	}
}

func TestAFamilyIsBounded(t *testing.T) {
	table, _ := table(t)
	var last *Session
	for pid := range maxFamily {
		s, _, err := table.Open(proto.Open{Launcher: proto.Default}, peer.ID{PID: pid}, last)
		if last = s; err != nil {
			t.Fatal(err)
		}
	}
	if _, _, err := table.Open(proto.Open{Launcher: proto.Default}, peer.ID{PID: maxFamily}, last); err == nil || !strings.Contains(err.Error(), "31 child sessions") {
		t.Errorf("one child too many: %v", err)
	}
	if _, _, err := table.Open(proto.Open{Launcher: proto.Default}, peer.ID{PID: maxFamily}, nil); err != nil {
		t.Error(err)
	}
}

// restored returns a table that has read a fixture, and the claw-run that is named in it.
func restored(t *testing.T, fixture string) (*Table, peer.ID) {
	table, _ := table(t)
	me, _ := peer.Lookup(os.Getpid())
	text, err := os.ReadFile("testdata/" + fixture)
	if err != nil {
		t.Fatal(err)
	}
	owned := strings.Replace(string(text), `"pid":0,"start":0`, fmt.Sprintf(`"pid":%d,"start":%d`, me.PID, me.Start), 1)
	if err := os.WriteFile(table.dir+"/0123456789ab.json", []byte(owned), 0o600); err != nil {
		t.Fatal(err)
	}
	table.Restore()
	return table, me
}

func TestASessionOfAnotherReleaseIsToldToRestart(t *testing.T) {
	table, me := restored(t, "state-v1.json")
	_, _, err := table.Resume(proto.NewToken("0123456789ab", [32]byte{}), me, nil)
	if !errors.Is(err, errOtherRelease) || len(table.All()) > 0 {
		t.Errorf("got %v", err)
	}
}

func TestSavedStateOpens(t *testing.T) {
	table, me := restored(t, "state-v2.json")
	if _, _, err := table.Resume(proto.NewToken("0123456789ab", [32]byte{1}), me, nil); err == nil {
		t.Error("another token resumed it")
	}
	s, dir, err := table.Resume(proto.NewToken("0123456789ab", [32]byte{}), me, nil)
	if err != nil {
		t.Fatal(err)
	}
	if r := s.Report(); dir != "/run/clawagent" || s.Name != "review" || !s.Tainted() || s.remaining() != 10*time.Minute ||
		!slices.Equal(r.Session.Tools, []string{"gh"}) || !slices.Equal(r.Credentials, []string{"github-token"}) {
		t.Errorf("got %+v in %s", r, dir)
	}
}

func TestASlowDiskHoldsUpNoRequestAndNoRevoke(t *testing.T) {
	table, _ := table(t)
	s, _, err := table.Open(proto.Open{Launcher: proto.Default}, peer.ID{PID: 1}, nil)
	if err != nil {
		t.Fatal(err)
	}
	s.Attach(&Sandbox{Dir: "/run/clawagent"})
	writing, written := make(chan struct{}), make(chan struct{})
	table.newDraft = func(path string, content []byte) (*atomicfile.Draft, error) {
		close(writing)
		<-written
		return atomicfile.NewDraft(path, content)
	}
	var reload sync.WaitGroup
	reload.Go(func() { table.Configure(table.Config()) })
	<-writing
	done, err := s.Begin(s.Limits.Tools)
	if err != nil || len(table.Live()) != 1 {
		t.Fatalf("a request got %v", err)
	}
	done()
	s.End(Revoked)
	close(written)
	reload.Wait()
	if Saved(table.dir) {
		t.Error("the late write brought a revoked session back")
	}
}

func TestASessionThatCannotBeRestoredIsReported(t *testing.T) {
	table, _ := table(t)
	me, _ := peer.Lookup(os.Getpid())
	text, _ := json.Marshal(state{
		Version:    stateVersion,
		Facts:      Facts{ID: "0123456789ab", Owner: me},
		ConfigPath: "old.yaml",
		ConfigText: []byte("tools: ["),
	})
	if err := os.WriteFile(table.dir+"/0123456789ab.json", text, 0o600); err != nil {
		t.Fatal(err)
	}
	lost := table.Restore()
	if len(lost) != 1 || lost[0].ID != "0123456789ab" || !strings.Contains(lost[0].Cause.Error(), "old.yaml:1") {
		t.Errorf("got %v", lost)
	}
}

func TestAChildsNameThatBeginsAnIDPicksNoWrongSession(t *testing.T) {
	for length, ambiguous := range map[int]bool{3: true, 4: false} {
		table, _ := table(t)
		parent, _, err := table.Open(proto.Open{Launcher: proto.Default}, peer.ID{PID: 1}, nil)
		if err != nil {
			t.Fatal(err)
		}
		name := parent.ID[:length]
		child, _, err := table.Open(proto.Open{Launcher: proto.Default, Name: name}, peer.ID{PID: 2}, parent)
		if err != nil {
			t.Fatal(err)
		}
		found, err := table.Find(name, false)
		if ambiguous || strings.HasPrefix(child.ID, name) {
			if err == nil {
				t.Errorf("%q picked %s", name, found[0].ID)
			}
		} else if !slices.Equal(found, []*Session{parent}) {
			t.Errorf("%q picked %d sessions: %v", name, len(found), err)
		}
	}
}

func TestAProcessBelongsToItsInnermostSession(t *testing.T) {
	table, _ := table(t)
	outer, inner := peer.ID{PID: 1}, peer.ID{PID: 2}
	parent, _, _ := table.Open(proto.Open{Launcher: proto.Default}, outer, nil)
	child, _, _ := table.Open(proto.Open{Launcher: proto.Default}, inner, parent)
	for want, ancestors := range map[*Session][]peer.ID{parent: {outer}, child: {inner, outer}, nil: {{PID: 1, Start: 7}}} {
		p := peer.Peer{Ancestors: ancestors}
		if table.Enclosing(p) != want || parent.Contains(p) != (want == parent) || child.Contains(p) != (want == child) {
			t.Errorf("%v is in the wrong session", ancestors)
		}
	}
	if child.Limits.Connections != parent.Limits.Connections || child.Limits.Tools == parent.Limits.Tools {
		t.Error("a child shares its family's limits, and has its own on tools")
	}
}
