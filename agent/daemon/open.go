package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/daemon/instance"
	"clawagent/agent/policy/protect"
	"clawagent/agent/session"
	"clawagent/internal/userdir"
	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// attachTimeout is how long a sandbox has to start.
const attachTimeout = time.Minute

// open opens a session, and stays with its claw-run.
func (d *daemon) open(r request, m proto.Open) (proto.Message, error) {
	if r.session == nil {
		d.reloadIfChanged() // the user may have saved the file a moment ago
	}
	s, token, err := d.sessions.Open(m, r.peer.ID, r.session)
	if err != nil {
		return nil, d.policy.Refuse(r.session, audit.Record{Kind: audit.Session, Event: "open", CallerPID: r.peer.PID},
			err)
	}
	defer d.leave(s)
	instance.NoteOpen(s.ID)
	receipt := d.openReceipt(s, m)
	defer d.receipts.Drop(s.ID)
	if _, err := d.policy.Write(openRecord(s, m)); err != nil {
		return nil, fmt.Errorf(
			"no session is opened, because the audit log cannot be written (%w); free some disk space", err)
	}
	d.webhook.Claim(s)
	plan, err := d.launchPlan(s)
	if err == nil {
		err = d.planHosts(s, m, &plan)
	}
	if err == nil {
		err = sendToken(r.conn, plan, token)
	}
	if err != nil {
		return nil, err
	}
	var attach proto.Attach
	_ = r.conn.SetReadDeadline(time.Now().Add(attachTimeout))
	files, err := r.conn.Expect(&attach)
	if err != nil {
		return nil, err
	}
	defer proto.CloseFiles(files)
	_ = r.conn.SetReadDeadline(time.Time{})
	a, err := d.attach(s, r.doors, token, attach, files)
	if err != nil {
		return nil, err
	}
	defer a.close()
	if err := d.beginReceipt(receipt, s, r.conn); err != nil {
		return nil, err
	}
	a.lifecycle.Start()
	if err := r.conn.Send(a.layout, a.contents...); err != nil {
		return nil, err
	}
	d.hold(s, a, r.conn)
	return nil, nil
}

func openRecord(s *session.Session, m proto.Open) audit.Record {
	info := s.Info()
	scope := fmt.Sprintf("tools [%s], routes [%s], egress [%s]",
		strings.Join(info.Tools, " "), strings.Join(info.Routes, " "), strings.Join(info.Egress, " "))
	return audit.Record{
		Kind:      audit.Session,
		Session:   s.ID,
		Event:     "open",
		Name:      s.Name,
		Program:   program(m),
		Profile:   s.Profile,
		Parent:    s.ParentID,
		Tainted:   s.Tainted(),
		Cwd:       s.Workspace,
		CallerPID: s.Owner.PID,
		Summary: fmt.Sprintf("profile %s, %s sandbox, for %s; %s; parent %s",
			s.Profile, s.Launcher, s.TTL, scope, cmp.Or(s.ParentID, "none")),
	}
}

// resume takes over a session that an earlier daemon opened.
func (d *daemon) resume(r request, m proto.Resume) (proto.Message, error) {
	reply, err := d.takeOver(r, m)
	select {
	case <-d.stopping:
		// An error would make claw-run give the session up, though the next daemon can take it.
		return proto.Stopping{}, nil
	default:
		return reply, markExpiry(err)
	}
}

func (d *daemon) takeOver(r request, m proto.Resume) (proto.Message, error) {
	if len(r.Files) == 0 {
		return nil, errors.New("resume carries no token")
	}
	token, err := proto.ReadToken(proto.Descriptor(r.Files[0]))
	if err != nil {
		return nil, err
	}
	s, dir, err := d.sessions.Resume(token, r.peer.ID, r.session)
	if err != nil {
		return nil, err
	}
	defer d.leave(s)
	a, err := d.attach(s, r.doors, token, proto.Attach{Dir: dir, Requests: m.Requests}, r.Files[1:])
	if err != nil {
		return nil, err
	}
	defer a.close()
	d.record(audit.Record{Kind: audit.Session, Session: s.ID, Event: "resume"})
	d.answer(r.conn, proto.Done{}, nil)
	d.hold(s, a, r.conn)
	return nil, nil
}

// launchPlan returns what claw-run needs to build the sandbox.
func (d *daemon) launchPlan(s *session.Session) (proto.Grant, error) {
	view := s.View()
	scope := view.Scope
	g := proto.Grant{
		Session: s.Info(),
		TTL:     s.TTL,
		Config:  d.sessions.Config().Path,
		Shims:   view.Binaries(),
		Read:    scope.Read,
		Write:   scope.Write,
		SSH:     len(scope.SSH) > 0,

		HomeKind: view.Home(),
		Inherit:  view.Inherit(),
		Git:      gitAccess(view),

		UpstreamProxy: view.Network.UpstreamProxy != nil,

		Requests: true,
		Receipt:  s.Parent == nil,
	}
	if s.Parent != nil && !s.Root().Renew {
		g.TTL = min(g.TTL, time.Until(g.Session.ExpiresAt).Round(time.Second)+time.Second)
	}
	switch {
	case s.Parent != nil:
		// These paths are the parent sandbox's, which already hides all else.
		g.Guards = protect.Hidden(scope.Hide, workspaces(s))
		if isPrivate(s.Root()) {
			g.Home = userdir.Home()
			g.Tmp = "/tmp"
		}
		return g, nil
	case isPrivate(s):
		g.Home = config.PrivateHome(s.Profile)
		g.Tmp = d.tmpDir(s)
	case s.Launcher == proto.None:
		g.Tmp = d.tmpDir(s)
	}
	for _, dir := range []string{g.Home, g.Tmp} {
		if dir != "" {
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return g, err
			}
		}
	}
	g.Guards = d.guards(s)
	if s.Launcher == proto.None {
		return g, nil
	}
	return g, protect.CheckSources(d.sessions.Config(), guarded(s), g.Guards)
}

// isPrivate reports whether a session's sandbox has a home and /tmp of its own.
func isPrivate(s *session.Session) bool { return s.Launcher.IsPrivate(s.View().Home()) }

// hold returns when claw-run is gone or the daemon stops. After a revoke the
// sandbox may run on, and its calls are still answered and logged.
func (d *daemon) hold(s *session.Session, a *attachment, conn *proto.Conn) {
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		var closing proto.Close
		if _, err := conn.Expect(&closing); err == nil {
			s.ExitStatus.Store(closing.Status)
			a.lifecycle.End(conn)
		} else { // a stage that was suspended would not notice that its claw-run is gone
			_ = unix.PidfdSendSignal(proto.Descriptor(s.Sandbox().Stage), unix.SIGCONT, nil, 0)
		}
		s.End(session.Closed)
	}()
	<-s.Ended()
	if errors.Is(s.Err(), session.ErrLeaving) {
		d.answer(conn, proto.Stopping{}, nil)
		return
	}
	a.gate.ReportUnhooked()
	d.answer(conn, endedBy(s.Err()), nil)
	select {
	case <-gone:
	case <-d.stopping:
	}
}

func (d *daemon) leave(s *session.Session) {
	d.sessions.Remove(s)
	if s.Parent == nil && !errors.Is(s.Err(), session.ErrLeaving) {
		removeAll(d.tmpDir(s))
	}
}

func (d *daemon) ended(s *session.Session) {
	record := audit.Record{Kind: audit.Session, Session: s.ID, Event: "end", Credentials: s.Report().Credentials}
	record.ExitCode = s.ExitStatus.Load()
	if end, ok := errors.AsType[*session.EndError](s.Err()); ok {
		record.Summary = end.Summary()
	}
	d.record(record)
	instance.NoteEnd(s.ID)
	d.settleRemotes(s)
}
