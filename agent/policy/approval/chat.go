package approval

import (
	"errors"
	"slices"

	"clawagent/agent/policy/approval/notify"
	"clawagent/agent/session"
)

// ErrHostAsks is what a question with HostAsks gets in place of a wait. If it comes with
// an id, the places that are attached have been asked too, and the host may wait for them.
var ErrHostAsks = errors.New("the host is to ask")

// AnsweredInChat takes a request down everywhere, on the word of the host that asked it.
// That word comes from inside the sandbox, so it grants nothing.
func (d *Desk) AnsweredInChat(s *session.Session, id string, allowed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.requests, func(r *request) bool { return r.shown.ID == id && r.Session == s && r.HostAsks })
	if i < 0 {
		return
	}
	outcome := "denied "
	if allowed {
		outcome = "approved once "
	}
	outcome += notify.By{Place: notify.Chat}.Where()
	d.settle(d.requests[i], errors.New("it was "+outcome), outcome)
}
