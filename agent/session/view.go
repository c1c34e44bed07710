package session

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"clawagent/agent/config"
	"clawagent/agent/policy/authority"
	"clawagent/proto"
)

// ErrNarrowed ends an act that the session no longer has the right to.
var ErrNarrowed error = proto.Refusal("stopped, because a change to the config, or the end of a grant, took its right away from this session")

// ErrViewChanged means that an act must be judged again before it can start.
var ErrViewChanged = errors.New("the session's rights have changed")

// View returns what the session may do now.
func (s *Session) View() *authority.View { return s.view.Load() }

// A Hold is a permitted act that is under way. A view that takes its right away ends it.
type Hold struct {
	session *Session
	act     authority.Act
	view    *authority.View
	tainted bool

	// These are guarded by the session's mutex.
	ctx     context.Context // made when it is first asked for, since many acts are over at once
	cancel  context.CancelCauseFunc
	onLoss  func()
	over    error
	waiters []chan struct{}
}

// Hold registers an act that view has permitted. It fails if that is no longer the
// session's view, so no act slips between a change and its cut. The caller must call Release.
func (s *Session) Hold(act authority.Act, view *authority.View, tainted bool) (*Hold, error) {
	h := &Hold{session: s, act: act, view: view, tainted: tainted}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.View() != view {
		return nil, ErrViewChanged
	}
	s.holds[h] = struct{}{}
	return h, nil
}

// View returns the view that the act was judged under. A door acts on this one alone.
func (h *Hold) View() *authority.View { return h.view }

// Context ends when the session does, or when the act loses its right. The act must then stop promptly.
func (h *Hold) Context() context.Context {
	h.session.mu.Lock()
	defer h.session.mu.Unlock()
	if h.ctx == nil {
		h.ctx, h.cancel = context.WithCancelCause(h.session.ctx)
		if h.over != nil {
			h.cancel(h.over)
		}
	}
	return h.ctx
}

// OnLoss has stop called, in a goroutine of its own, if the act loses its right. It is
// cheaper than Context, for an act that something else already stops at the session's end.
func (h *Hold) OnLoss(stop func()) {
	h.session.mu.Lock()
	defer h.session.mu.Unlock()
	h.onLoss = stop
	if errors.Is(h.over, ErrNarrowed) {
		go stop()
	}
}

// end cancels the act's context. The session's mutex is held.
func (h *Hold) end(cause error) {
	h.over = cmp.Or(h.over, cause)
	if h.cancel != nil {
		h.cancel(cause)
	}
}

// Release says that the act is over.
func (h *Hold) Release() {
	h.session.mu.Lock()
	defer h.session.mu.Unlock()
	h.end(context.Canceled)
	delete(h.session.holds, h)
	for _, waiter := range h.waiters {
		close(waiter)
	}
	h.waiters = nil
}

// recompute swaps in the view under a config. The table's swapping mutex is held, and parents go first.
func (s *Session) recompute(now *config.Config) {
	var parent *authority.View
	if s.Parent != nil {
		parent = s.Parent.View()
	}
	s.mu.Lock()
	basis := authority.Basis{Profile: s.Profile, Opened: s.opened, Scope: s.state.Scope, Last: s.View()}
	basis.Session = s.ID
	basis.Declined = s.state.Declined
	for _, g := range s.grants {
		basis.Grants = append(basis.Grants, g.Grant)
	}
	s.mu.Unlock()
	view := authority.Compute(now, basis, parent)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Scope = view.Kept
	s.grants = slices.DeleteFunc(s.grants, func(g Grant) bool { return !slices.Contains(view.Grants, g.Grant) })
	s.view.Store(view)
}

// cut ends the acts that the view no longer permits. Each channel is closed when one of them has stopped.
func (s *Session) cut() []chan struct{} {
	s.mu.Lock()
	holds := slices.Collect(maps.Keys(s.holds))
	s.mu.Unlock()
	view := s.View()
	lost := slices.DeleteFunc(holds, func(h *Hold) bool { return view.Keeps(h.act, h.view, h.tainted) })

	s.mu.Lock()
	defer s.mu.Unlock()
	var stopped []chan struct{}
	for _, h := range lost {
		if _, underWay := s.holds[h]; underWay {
			waiter := make(chan struct{})
			h.waiters = append(h.waiters, waiter)
			stopped = append(stopped, waiter)
			h.end(ErrNarrowed)
			if h.onLoss != nil {
				go h.onLoss()
			}
		}
	}
	return stopped
}
