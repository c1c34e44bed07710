package daemon

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/daemon/instance"
	"clawagent/agent/session"
	"clawagent/proto"
	"clawagent/sandbox/guard"

	"golang.org/x/sys/unix"
)

// keepPlace serves the control socket, and makes it again if it is removed, so that sessions can always be revoked.
// When ctx ends it closes the socket, and then the channel.
func (d *daemon) keepPlace(ctx context.Context, place *instance.Place) <-chan struct{} {
	done := make(chan struct{})
	d.noteConfig(place)
	go d.accept(place.Listener, d.serveControl)
	go func() {
		defer close(done)
		for tick := time.Tick(500 * time.Millisecond); ; {
			select {
			case <-tick:
				if place.Lost() && place.Retake() == nil {
					d.refurnish(place)
					go d.accept(place.Listener, d.serveControl)
				}
			case <-ctx.Done():
				_ = place.Listener.Close()
				return
			}
		}
	}()
	return done
}

func (d *daemon) noteConfig(place *instance.Place) {
	path, named := config.Find(d.configFlag)
	if !named {
		path = ""
	}
	place.NoteConfig(path)
}

// refurnish puts back what the runtime folder held.
func (d *daemon) refurnish(place *instance.Place) {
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
	d.noteConfig(place)
	d.lock.Save()
	d.sessions.SaveAll()
}

// seesRuntimeDir reports whether a sandbox shows the runtime folder. A mount that hid it went with the old folder.
func (d *daemon) seesRuntimeDir(s *session.Session) bool {
	box := s.Sandbox()
	if box == nil {
		return false
	}
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	fd, err := unix.Openat2(proto.Descriptor(box.Root), guard.Real(d.runtimeDir), how)
	if err != nil {
		return false
	}
	inside := os.NewFile(uintptr(fd), d.runtimeDir)
	defer inside.Close()
	theirs, _ := inside.Stat()
	ours, _ := os.Stat(d.runtimeDir)
	return os.SameFile(theirs, ours)
}

// recordLostEnds ends, in the log, the sessions that ended while no daemon ran.
func (d *daemon) recordLostEnds() {
	for _, id := range instance.Unended() {
		if d.sessions.ByID(id) == nil {
			summary := "session " + id + " ended while no daemon ran"
			d.record(audit.Record{Kind: audit.Session, Session: id, Event: "end", Summary: summary})
			instance.NoteEnd(id)
		}
	}
}
