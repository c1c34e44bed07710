package daemon

import (
	"errors"

	"clawagent/agent/config"
	"clawagent/agent/policy/authority"
	"clawagent/agent/session"
	"clawagent/proto"
	"clawagent/sandbox/stage/remote"
)

// gitAccess says what a session's SSH keys let git do.
func gitAccess(view *authority.View) (access proto.GitAccess) {
	access.SignCommits = view.SignsCommits()
	for _, g := range config.ParseSSHGrants(view.Scope.SSH) {
		switch g.Use {
		case config.SSHLogin:
			access.SSHHosts = append(access.SSHHosts, g.Host.Name())
		case config.SSHAnything:
			access.AnyKey = true
		}
	}
	return access
}

// attachOpenProxy serves the proxy with no password too, for Java, where only the session can reach the listener.
func attachOpenProxy(a *attachment, s *session.Session) error {
	if s.SharesNet {
		return nil
	}
	listener, err := s.Sandbox().Remote.Listen(s.Context(), "open-proxy", 0)
	if errors.Is(err, remote.ErrOldStage) {
		return nil
	} else if err != nil {
		return err
	}
	a.closers = append(a.closers, a.proxy.ServeOpen(listener))
	a.layout.OpenProxy = listener.Addr().String()
	return nil
}
