package daemon

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/internal/door/exec"
	"clawagent/agent/internal/session"
	"clawagent/proto"
	"clawagent/sandbox/peer"
)

// inside identifies a connection's peer, and refuses one that is not in the session.
func (d *daemon) inside(s *session.Session, doors *attachment, conn *proto.Conn) (peer.Peer, error) {
	last := cmp.Or(doors.lastCaller.Load(), new(peer.Peer))
	p, err := last.Next(conn, s.Owner)
	if err != nil {
		return p, err
	}
	if d.sessions.Enclosing(p) != s {
		return p, errors.New("this process is not inside the session that it called; " +
			"a token works only in its own sandbox, so start the program with claw-run")
	}
	doors.lastCaller.Store(&p)
	return p, nil
}

func (d *daemon) serveSession(s *session.Session, doors *attachment, conn *proto.Conn) {
	// The caller signs its request while the kernel is asked who it is.
	nonce, err := d.greet(conn)
	if err != nil {
		return
	}
	r := request{conn: conn, session: s, doors: doors}
	var outsider error
	r.peer, outsider = d.inside(s, doors, conn)
	first, err := conn.Receive()
	switch {
	case hungUp(err):
		return
	case outsider != nil:
		proto.CloseFiles(first.Files)
		err = outsider
	case err == nil:
		r.Frame, err = authenticate(conn, s.Sandbox().Token, nonce, first)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errors.New("no request came in time; try again, or raise proxy.read_header_timeout")
	}
	if err == nil {
		doors.gate.CatchUp()
		d.inSession.serve(d, r)
	} else if !hungUp(err) {
		d.answer(conn, nil, d.policy.Refuse(s, audit.Record{Kind: audit.Session, Rule: "token", CallerPID: r.peer.PID}, err))
	}
}

// hungUp is true of a caller that left without a request. If it had not read the hello, the connection is reset.
func hungUp(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) }

// authenticate returns the connection's request, once it has proved that it holds the token.
func authenticate(conn *proto.Conn, token proto.Token, nonce []byte, frame proto.Frame) (proto.Frame, error) {
	if frame.Is(proto.GetToken{}) {
		proto.CloseFiles(frame.Files)
		err := sendToken(conn, proto.Done{}, token)
		if err == nil {
			frame, err = conn.Receive()
		}
		if err != nil {
			return proto.Frame{}, err
		}
	}
	inner, err := token.Verify(nonce, frame)
	if err != nil {
		proto.CloseFiles(frame.Files)
	}
	return inner, err
}

func sendToken(conn *proto.Conn, with proto.Message, token proto.Token) error {
	f, err := token.File()
	if err != nil {
		return err
	}
	defer f.Close()
	return conn.Send(with, f)
}

func (*daemon) runTool(r request, m proto.Exec) (proto.Message, error) {
	r.doors.exec.Exec(exec.Caller{Conn: r.conn, PID: r.peer.PID}, m)
	return nil, nil
}

func (*daemon) hook(r request, m proto.Hook) (proto.Message, error) {
	r.doors.gate.Heard()
	ctx := r.session.Context()
	if m.Within > 0 { // the answer needs time to get back
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, m.Within-min(m.Within/10, time.Second))
		defer stop()
	}
	ctx, cancel := r.whileCallerStays(ctx) // a question is withdrawn when its caller has gone
	defer cancel()
	return r.doors.gate.Hook(ctx, r.peer.PID, m), nil
}

func (*daemon) unread(r request, m proto.Unread) (proto.Message, error) {
	return r.doors.gate.Unread(m)
}

func (*daemon) hostEvent(r request, m proto.Lifecycle) (proto.Message, error) {
	r.doors.gate.Heard()
	return r.doors.lifecycle.Report(m)
}

func (*daemon) whoami(r request, _ proto.Whoami) (proto.Message, error) {
	return r.session.Info(), r.session.Err()
}
