package control

import (
	"clawagent/agent/audit"
	"clawagent/agent/daemon/instance"
	"clawagent/agent/daemon/lock"
	"clawagent/agent/session"
	"clawagent/proto"
)

// withoutDaemon carries out a proto.Revoke or a proto.Lock by changing what the next daemon will find, as is needed
// when the config is broken. It reports false if it did not, because a daemon is running.
func withoutDaemon(request, reply proto.Message) (done bool, err error) {
	dir, err := proto.RuntimeDir()
	if err != nil {
		return false, nil
	}
	release, err := instance.Exclude(dir)
	if err != nil {
		return false, nil
	}
	defer release()
	switch m := request.(type) {
	case proto.Revoke:
		return true, revoke(dir, m, reply.(*proto.Revoked))
	case proto.Lock:
		if err := lock.Leave(dir, m.Password); err != nil {
			return true, err
		}
		record(audit.Record{Kind: audit.Config, Event: "lock", Summary: "by the user"})
		return true, nil
	}
	return false, nil
}

func revoke(dir string, m proto.Revoke, revoked *proto.Revoked) error {
	dropped, err := session.RevokeSaved(instance.SessionDir(dir), m)
	for _, s := range dropped {
		if m.Kill {
			s.Owner.KillBelow()
			s.Stopped["sandbox"] = 1
		}
		id := s.Session.ID
		instance.NoteRevoked(id)
		summary := "session " + id + " " + session.Revoked.Error()
		if record(audit.Record{
			Kind: audit.Session, Session: id, Event: "end", Summary: summary, Credentials: s.Credentials,
		}) {
			instance.NoteEnd(id)
		}
		*revoked = append(*revoked, s.Revocation)
	}
	return err
}

// record logs what has happened, if it can: a damaged log may be the reason why no daemon starts.
func record(r audit.Record) bool {
	log, err := audit.Open(audit.UserFiles())
	if err != nil {
		return false
	}
	defer log.Close()
	_, err = log.Write(r)
	return err == nil
}
