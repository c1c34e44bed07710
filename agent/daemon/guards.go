package daemon

import (
	"clawagent/agent/policy/protect"
	"clawagent/agent/session"
	"clawagent/proto"
)

func (d *daemon) places() protect.Places {
	return protect.Places{Runtime: d.runtimeDir, Programs: d.programs, Runs: d.webhook.Folders(), Host: d.hostGuards}
}

func guarded(s *session.Session) protect.Session {
	view := s.View()
	return protect.Session{
		Workspace: s.Workspace,
		Outer:     workspaces(s.Parent),
		Scope:     view.Scope,
		Binaries:  view.Binaries(),
		Host:      s.Guards,
	}
}

// workspaces lists those of a session and of the sessions around it.
func workspaces(s *session.Session) (all []string) {
	for ; s != nil; s = s.Parent {
		all = append(all, s.Workspace)
	}
	return all
}

// guards lists what a session's sandbox and jails must not reach or change.
func (d *daemon) guards(s *session.Session) []proto.Guard {
	return d.places().ForSandbox(d.sessions.Config(), guarded(s))
}

// gateGuards lists what a session's own tool calls must not change.
func (d *daemon) gateGuards(s *session.Session) []proto.Guard {
	shims := proto.Guard{Path: s.Sandbox().Dir, What: "the session's shims and sockets"}
	return append(d.places().ForGate(d.sessions.Config(), guarded(s)), shims)
}
