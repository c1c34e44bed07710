package http

import (
	"crypto/rand"
	"encoding/hex"
	"maps"
	"net"
	"slices"
	"sync"

	"clawagent/agent/door/egress"
	"clawagent/agent/door/http/protocol"
	"clawagent/agent/door/http/signin"
	"clawagent/agent/policy/authority"
	"clawagent/agent/session"
)

// An Attachment is the door's state for one session.
type Attachment struct {
	// Port is the sandbox's own. Each call of a tool gets another from ForCall.
	*Port
	door    *Door
	session *session.Session

	registries signin.Registries
	notes      protocol.Notes

	mu       sync.Mutex
	revision authority.Revision // that dialer was made under
	dialer   *egress.Dialer
}

// Attach serves a sandbox's listener, until Close. All that the sandbox is told
// derives from its token or a stored seed, and so holds under the next daemon.
func (p *Door) Attach(s *session.Session, listener *net.TCPListener) (*Attachment, error) {
	a := &Attachment{door: p, session: s}
	credentials := slices.Collect(maps.Values(s.View().Scope.Placeholders()))
	derive, err := lasting(s)
	if err != nil {
		return nil, err
	}
	a.Port, err = a.open(listener, "", !s.SharesNet, credentials, func(purpose string) string {
		return hex.EncodeToString(derive(purpose)[:20])
	})
	return a, err
}

// ForCall serves the listener of one call of a tool, with placeholders for the credentials.
// private says that the call has a network of its own.
func (a *Attachment) ForCall(listener *net.TCPListener, tool string, private bool, credentials []string) (*Port, error) {
	return a.open(listener, tool, private, credentials, func(string) string { return rand.Text() })
}

// dialerFor returns the session's way out under a view.
func (a *Attachment) dialerFor(view *authority.View) (*egress.Dialer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.revision == view.Network.Revision {
		return a.dialer, nil
	}
	roots, err := a.door.roots(view.Network)
	if err != nil {
		return nil, err
	}
	if a.dialer != nil {
		go a.dialer.CloseIdle()
	}
	a.revision = view.Network.Revision
	a.dialer = egress.New(a.session.Context(), view.Network, roots)
	return a.dialer, nil
}
