package approval

import (
	"errors"
	"strings"
	"testing"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/policy/approval/notify"
	"clawagent/agent/policy/authority"
	"clawagent/agent/session"
	"clawagent/internal/peer"
	"clawagent/proto"
)

type quietCaller struct{}

func (quietCaller) Describe() (proto.Approval, error) { return proto.Approval{}, nil }
func (quietCaller) Listed(string, bool) error         { return nil }

type fixture struct {
	*Queue
	t       *testing.T
	session *session.Session
	table   *session.Table
	logErr  error
}

func newFixture(t *testing.T) *fixture {
	c, err := config.Parse("c.yaml", []byte(`
approvals: {notifications: false}
tools: {t: {binary: /bin/true, ask_args: [{pattern: push}, {pattern: merge}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	table := session.NewTable(t.TempDir(), c, func(*session.Session) {})
	t.Cleanup(table.Leave)
	f := &fixture{t: t, table: table}
	f.Queue = NewQueue(func(audit.Record) (uint64, error) { return 0, f.logErr })
	if f.session, _, err = table.Open(proto.Open{Launcher: proto.Default}, peer.ID{PID: 1}, nil); err != nil {
		t.Fatal(err)
	}
	return f
}

// ask puts a command to the queue. Nobody is attached, so it passes only if it was approved before.
func (f *fixture) ask(command string) (id string, passes bool) {
	s := f.session
	q := Question{Session: s, View: s.View(), Tainted: s.Tainted()}
	q.Act = authority.Run{Tool: "t", Args: strings.Fields(command)}
	q.Verdict = q.View.Decide(q.Act, q.Tainted).Verdict
	copy(q.Key[:], command)
	id, err := f.Ask(f.t.Context(), q, quietCaller{})
	return id, err == nil
}

func (f *fixture) approve(command string, choice proto.Choice) (string, error) {
	id, _ := f.ask(command)
	_, err := f.Answer(proto.Answer{ID: id, Choice: choice}, notify.User(notify.Shell))
	return id, err
}

func (f *fixture) expect(command string, want bool) {
	f.t.Helper()
	if _, passes := f.ask(command); passes != want {
		f.t.Errorf("%q passes: %v", command, passes)
	}
}

func TestOnceCoversOneTryOfOneRequest(t *testing.T) {
	f := newFixture(t)
	_, _ = f.approve("push a", proto.ChooseOnce)
	f.expect("push b", false)
	f.expect("push a", true)
	f.expect("push a", false)
}

func TestAGrantCoversItsRuleUntilItIsWithdrawn(t *testing.T) {
	f := newFixture(t)
	id, _ := f.approve("push a", proto.ChooseRule)
	f.expect("push b", true)
	f.expect("push merge", false)
	if !f.table.Withdraw(id, "by the test") {
		t.Fatal("there was no such grant")
	}
	f.expect("push b", false)
}

func TestATaintEndsAGrant(t *testing.T) {
	f := newFixture(t)
	_, _ = f.approve("push a", proto.ChooseRule)
	f.session.SetTainted(true)
	f.expect("push a", false)
}

func TestAYesThatCannotBeLoggedDoesNotCount(t *testing.T) {
	f := newFixture(t)
	f.logErr = errors.New("the disk is full")
	if _, err := f.approve("push a", proto.ChooseRule); !errors.Is(err, f.logErr) {
		t.Errorf("got %v", err)
	}
	f.expect("push a", false)
}
