package policy

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/policy/approval/notify"
	"clawagent/agent/policy/authority"
	"clawagent/agent/session"
	"clawagent/backends"
	"clawagent/internal/peer"
	"clawagent/proto"
)

const secret = "made-up-secret-value"

type fixture struct {
	*Policy
	t       *testing.T
	dir     string
	session *session.Session
}

func (f *fixture) config(tool string) *config.Config {
	text := "approvals: {notifications: false}\n" +
		"credentials: {token: {source: 'file:" + f.dir + "/token'}}\ntools: {t: {binary: /bin/true, " + tool + "}}"
	c, err := config.Parse("c.yaml", []byte(text))
	if err != nil {
		f.t.Fatal(err)
	}
	return c
}

// newFixture opens a session whose one tool, t, has the given keys.
func newFixture(t *testing.T, tool string) *fixture {
	f := &fixture{t: t, dir: t.TempDir()}
	if err := os.WriteFile(f.dir+"/token", []byte(secret), 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := audit.Open(audit.Files{Log: f.dir + "/log", Head: f.dir + "/head", Key: f.dir + "/key"})
	if err != nil {
		t.Fatal(err)
	}
	c := f.config(tool)
	log.Configure(c.Audit, func(err error) { t.Error(err) })
	table := session.NewTable(f.dir+"/sessions", c, func(*session.Session) {})
	t.Cleanup(func() {
		table.Leave()
		log.Close()
	})
	f.Policy = New(table, new(backends.Cache), log, zerolog.Nop())
	if f.session, _, err = table.Open(proto.Open{Launcher: proto.Default}, peer.ID{PID: 1}, nil); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *fixture) run(tool string, args ...string) (*Permit, error) {
	return f.Check(f.session.Context(), f.session, Request{
		Act:    authority.Run{Tool: tool, Args: args},
		Record: audit.Record{Kind: audit.Exec, Tool: tool, Args: args},
	})
}

func (f *fixture) logged() string {
	text, _ := os.ReadFile(f.dir + "/log")
	return string(text)
}

func TestAPermitComesAfterItsMaskedRecord(t *testing.T) {
	f := newFixture(t, "env: {TOKEN: token}")
	permit, err := f.run("t", secret)
	if err != nil {
		t.Fatal(err)
	}
	defer permit.Release()
	if log := f.logged(); !strings.Contains(log, `"credentials":["token"]`) || strings.Contains(log, secret) {
		t.Errorf("the log has %s", log)
	}
	if permit.Secrets["token"] != secret || permit.View() != f.session.View() {
		t.Errorf("the permit is %+v", permit)
	}
}

func TestARefusalIsData(t *testing.T) {
	f := newFixture(t, "blocked_args: [{pattern: delete}]")
	_, err := f.run("other")
	denial, ok := errors.AsType[*Denial](err)
	if !ok || *denial.Missing != (authority.Resource{Kind: authority.ToolKind, Name: "other"}) {
		t.Fatalf("got %v", err)
	}
	if !strings.Contains(f.logged(), `"missing":"tool other"`) {
		t.Errorf("the log has %s", f.logged())
	}
	_, err = f.run("t", "delete")
	if refusal, _ := errors.AsType[*Refusal](err); refusal == nil || refusal.Rule != "tools.t.blocked_args.0" {
		t.Errorf("got %v", err)
	}
	if proto.AsError(err).Status != proto.StatusRefused || HTTPStatus(err) != http.StatusForbidden {
		t.Errorf("%v has the wrong status", err)
	}
	if HTTPStatus(errors.New("server busy")) == HTTPStatus(session.ErrBusy) {
		t.Error("a status came from an error's text")
	}
}

func TestANarrowingWaitsForTheActsThatItEnds(t *testing.T) {
	f := newFixture(t, "")
	kept, _ := f.run("t", "view")
	lost, _ := f.run("t", "delete")
	defer kept.Release()
	stopped := false
	context.AfterFunc(lost.Context(), func() {
		stopped = true
		lost.Release()
	})
	f.sessions.Configure(f.config("blocked_args: [{pattern: delete}]"))
	if !stopped || !errors.Is(context.Cause(lost.Context()), session.ErrNarrowed) || kept.Context().Err() != nil {
		t.Errorf("stopped is %v, and the other act has %v", stopped, kept.Context().Err())
	}
}

func TestAnApprovedRequestGetsTheSecretsOfTheLatestView(t *testing.T) {
	const asks = "ask_args: [{pattern: push}]"
	f := newFixture(t, asks+", env: {TOKEN: token}")
	changes, leave := f.Approvals.Watch()
	defer leave()
	go func() {
		<-changes
		f.sessions.Configure(f.config(asks))
		_, _ = f.Approvals.Answer(proto.Answer{ID: f.Approvals.Requests()[0].ID, Choice: proto.ChooseOnce}, notify.By{})
	}()
	permit, err := f.run("t", "push")
	if err != nil {
		t.Fatal(err)
	}
	defer permit.Release()
	if len(permit.Secrets) > 0 {
		t.Error("it got a credential that the tool lost while it waited")
	}
}
