package daemon

import (
	"errors"
	"slices"

	"clawagent/agent/config"
	"clawagent/agent/session"
	"clawagent/agent/workspace/remotes"
	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

func (d *daemon) openRemotes() *remotes.Ledger {
	return remotes.Open(config.StateDir()+"/remotes.json", func(err error) {
		d.log.Warn().Err(err).Msg("the record of git remotes")
	})
}

// watchRemotes follows every session, whatever its rules: the next one may have others.
func (d *daemon) watchRemotes(a *attachment, s *session.Session, resumed bool) {
	if s.Parent != nil {
		return
	}
	watched := remotes.Session{ID: s.ID, Resumed: resumed, Unconfined: s.Launcher == proto.None}
	view := s.View()
	writes := slices.Clone(view.Scope.Write)
	if s.Workspace != "" {
		watched.Workspace = guard.Real(s.Workspace)
		writes = append(writes, s.Workspace)
	}
	for _, name := range view.Scope.Tools {
		tool, _ := view.Tool(name)
		writes = append(writes, config.Strings(tool.Write)...)
	}
	if !isPrivate(s) && s.Launcher != proto.None {
		writes = append(writes, userdir.Home())
	}
	for _, dir := range writes {
		watched.Writes = append(watched.Writes, guard.Real(dir))
	}
	d.proxy.Remotes.Begin(watched)
	a.closers = append(a.closers, func() {
		select {
		case <-d.stopping: // the sandbox may run on
		default:
			if !errors.Is(s.Err(), session.ErrLeaving) {
				d.proxy.Remotes.End(s.ID)
			}
		}
	})
}

// settleRemotes takes the last look before claw-run returns, so that a remote which the user adds next is theirs.
// After a revoke the sandbox runs on, and that look waits for the attachment to close.
func (d *daemon) settleRemotes(s *session.Session) {
	if errors.Is(s.Err(), session.Closed) {
		d.proxy.Remotes.End(s.ID)
	}
}
