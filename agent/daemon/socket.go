package daemon

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/daemon/instance"
	"clawagent/agent/session"
	"clawagent/internal/safefs"
	"clawagent/internal/sys"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

// keepListening serves the control socket, and makes it again if it is removed, so that sessions can always be revoked.
// When ctx ends it closes the socket, and then the channel.
func (d *daemon) keepListening(ctx context.Context, self *instance.Instance) <-chan struct{} {
	done := make(chan struct{})
	d.noteConfig(self)
	go d.accept(self.Listener, d.serveControl)
	go func() {
		defer close(done)
		for tick := time.Tick(500 * time.Millisecond); ; {
			select {
			case <-tick:
				if self.Lost() && self.Retake() == nil {
					d.restoreRuntimeDir(self)
					go d.accept(self.Listener, d.serveControl)
				}
			case <-ctx.Done():
				_ = self.Listener.Close()
				return
			}
		}
	}()
	return done
}

func (d *daemon) noteConfig(self *instance.Instance) {
	path, named := config.Find(d.configFlag)
	if !named {
		path = ""
	}
	self.NoteConfig(path)
}

// restoreRuntimeDir puts back what the runtime folder held.
func (d *daemon) restoreRuntimeDir(self *instance.Instance) {
	const what = "the control socket was removed, and is made again"
	d.log.Warn().Msg(what)
	d.record(audit.Record{Kind: audit.Config, Event: "recover", Summary: what})
	for _, s := range d.sessions.Live() {
		if s.Parent == nil && s.Launcher != proto.None && d.seesRuntimeDir(s) {
			s.End(session.Exposed)
		}
	}
	for _, dir := range []string{d.secrets.Scratch, d.exec.Dir} {
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			d.log.Error().Err(err).Send()
		}
	}
	d.noteConfig(self)
	d.lock.Save()
	d.sessions.SaveAll()
}

// seesRuntimeDir reports whether a sandbox shows the runtime folder. A mount that hid it went with the old folder.
func (d *daemon) seesRuntimeDir(s *session.Session) bool {
	box := s.Sandbox()
	if box == nil {
		return false
	}
	inside, err := safefs.HandleIn(box.Root, guard.Real(d.runtimeDir), sys.InRoot)
	if err != nil {
		return false
	}
	defer inside.Close()
	theirs, _ := inside.Stat()
	ours, _ := os.Stat(d.runtimeDir)
	return os.SameFile(theirs, ours)
}

// accept serves each connection in a goroutine, until the listener is closed.
func (d *daemon) accept(listener *net.UnixListener, serve func(*proto.Conn)) {
	for {
		socket, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			d.log.Error().Err(err).Msg("cannot accept a connection")
			time.Sleep(time.Second)
			continue
		}
		go func() {
			defer socket.Close()
			defer d.policy.Recover(nil)
			serve(proto.NewConn(socket))
		}()
	}
}
