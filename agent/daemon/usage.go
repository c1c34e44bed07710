package daemon

import (
	"fmt"
	"sync/atomic"

	"clawagent/agent/session"
	"clawagent/proto"
)

const (
	// spareConnections is how many connections to their sockets a session and its children may have, beyond proxy.max_connections.
	spareConnections = 192
	// Frames above smallFrame count against largeFrames until their connection closes.
	smallFrame  = 64 << 10
	largeFrames = 64 << 20
)

// admit counts a connection to a session's socket, and its frames, until release is called.
func admit(s *session.Session, conn *proto.Conn, limit int) (release func(), err error) {
	const sockets, frames = "socket", "large frames"
	if err := session.Room(); err != nil {
		return nil, err
	}
	limit = session.Share(limit)
	if !s.Take(sockets, 1, limit) {
		return nil, fmt.Errorf("%w: the session has %d connections open; close some", session.ErrBusy, limit)
	}
	var own atomic.Int64
	conn.Admit = func(size int) error {
		if size <= smallFrame {
			return nil
		}
		if !s.Take(frames, size, largeFrames) {
			return fmt.Errorf(
				"%w: the session has %d MiB of large requests under way; try again when some have finished",
				session.ErrBusy, largeFrames>>20)
		}
		own.Add(int64(size))
		return nil
	}
	return func() {
		s.Release(sockets, 1)
		s.Release(frames, int(own.Swap(0)))
	}, nil
}
