package daemon

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/door/exec"
	"clawagent/agent/session"
	"clawagent/internal/peer"
	"clawagent/proto"
)

// inside identifies a connection's peer, and refuses one that is not in the session.
func inside(s *session.Session, conn *proto.Conn) (peer.Peer, error) {
	p, err := peer.Of(conn, s.Owner)
	if err != nil {
		return p, err
	}
	if !s.Contains(p) {
		return p, errors.New("this process is not inside the session that it called; " +
			"a token works only in its own sandbox, so start the program with claw-run")
	}
	return p, nil
}

func (d *daemon) serveSession(s *session.Session, doors *attachment, conn *proto.Conn) {
	r := request{conn: conn, session: s, doors: doors}
	var err error
	if r.peer, err = inside(s, conn); err == nil {
		r.Frame, err = d.authenticate(s, conn)
	}
	if err == nil {
		doors.gate.CatchUp()
		d.inSession.serve(d, r)
	} else if !errors.Is(err, io.EOF) {
		d.answer(conn, nil, d.policy.Refuse(s, audit.Record{Kind: audit.Session, Rule: "token", CallerPID: r.peer.PID}, err))
	}
}

// authenticate returns the connection's request, once it has proved that it holds the token.
func (d *daemon) authenticate(s *session.Session, conn *proto.Conn) (proto.Frame, error) {
	token := s.Sandbox().Token
	nonce, err := d.greet(conn)
	if err != nil {
		return proto.Frame{}, io.EOF
	}
	frame, err := conn.Receive()
	if err == nil && frame.Is(proto.GetToken{}) {
		proto.CloseFiles(frame.Files)
		if err = sendToken(conn, proto.Done{}, token); err == nil {
			frame, err = conn.Receive()
		}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errors.New("no request came in time; try again, or raise proxy.read_header_timeout")
	}
	if err != nil {
		return frame, err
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

// smallFrame is the size above which a frame counts against its session's limit, until its connection closes.
const smallFrame = 64 << 10

// admit counts a connection to a session's socket, and its frames, until release is called.
func admit(s *session.Session, conn *proto.Conn) (release func(), err error) {
	if err := session.CheckDescriptors(); err != nil {
		return nil, err
	}
	releaseSocket, err := s.Limits.Sockets.TryAcquire(1)
	if err != nil {
		return nil, err
	}
	var own atomic.Int64
	conn.Admit = func(size int) error {
		if size <= smallFrame {
			return nil
		}
		_, err := s.Limits.Frames.TryAcquire(int64(size))
		if err == nil {
			own.Add(int64(size))
		}
		return err
	}
	return func() {
		releaseSocket()
		s.Limits.Frames.Add(-own.Swap(0))
	}, nil
}
