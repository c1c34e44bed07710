package approval

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/internal/approval/desktop"
	"clawagent/agent/internal/authority"
	"clawagent/agent/internal/session"
	"clawagent/proto"
)

// A Question is a request that a rule wants a person to decide on.
type Question struct {
	Session *session.Session
	View    *authority.View
	Tainted bool
	Act     authority.Act
	Verdict config.Verdict
	Key     [sha256.Size]byte // the same only for the very same request
	Subject string            // for the log
	// HostAsks is set if the caller has a way of its own to reach a person.
	HostAsks bool
}

func (q Question) same(other Question) bool {
	return q.Session == other.Session && q.Key == other.Key && q.Verdict.Rule == other.Verdict.Rule &&
		q.Tainted == other.Tainted
}

// outdated reports a taint that the person was not told of.
func (q Question) outdated() bool { return !q.Tainted && q.Session.Tainted() }

// A Caller is the call that has a Question.
type Caller interface {
	// Describe returns the request as a person must see it.
	Describe() (proto.Approval, error)
	// Listed is called before each wait or refusal. Its error ends the call.
	Listed(id string, waits bool) error
}

// ErrNobody is what a question with HostAsks gets when nobody here can be asked.
var ErrNobody = errors.New("nobody is attached")

// ErrTainted means that the session was tainted while it asked, so the request must be judged again.
var ErrTainted = errors.New("the session has been tainted since it asked")

// Ask returns nil once a person has said yes, now or before. The id is that of
// the approval, if there is one.
func (d *Desk) Ask(ctx context.Context, q Question, c Caller) (id string, err error) {
	timeout := time.NewTimer(time.Duration(q.View.Approvals.Timeout))
	defer timeout.Stop()
	// A yes is a grant. Calls that shared a request for "once" go round again, all but one.
	for {
		if q.outdated() {
			return "", ErrTainted
		}
		if id := d.Granted(q); id != "" {
			return id, nil
		}
		shown, err := c.Describe()
		if err != nil && q.HostAsks {
			return "", ErrNobody
		} else if err != nil {
			return "", err
		}
		buttons := config.On(q.View.Approvals.Notifications, true) && desktop.CanAsk(ctx)
		w, err := d.join(q, shown, buttons)
		if err != nil {
			return "", err
		} else if w == nil {
			continue
		}
		if err := d.wait(ctx, w, c, timeout.C); err != nil {
			return w.shown.ID, err
		}
	}
}

// A waiter is one call's share in a request.
type waiter struct {
	*request
	attached bool
	closed   <-chan struct{} // the notification is gone
}

// join finds or lists the request. It returns nil if a yes has come meanwhile.
func (d *Desk) join(q Question, shown proto.Approval, buttons bool) (w *waiter, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if slices.ContainsFunc(
		d.grants,
		func(g *grant) bool { return g.same(q) && g.inForce() && (g.once || g.View == q.View) },
	) {
		return nil, nil
	}
	w = &waiter{attached: buttons || len(d.watchers) > 0}
	if !w.attached && q.HostAsks {
		return nil, ErrNobody
	}
	if i := slices.IndexFunc(d.requests, func(r *request) bool { return r.same(q) }); i < 0 {
		w.request, err = d.list(q, shown)
	} else {
		w.request = d.requests[i]
		if buttons && w.note == nil {
			err = d.spend(q.Session)
		}
	}
	if err != nil {
		return nil, err
	}
	if buttons && w.note == nil {
		d.notify(w.request)
	}
	if w.note != nil {
		w.closed = w.note.closed
	}
	w.waiters++
	return w, nil
}

// wait returns nil if the request was approved.
func (d *Desk) wait(ctx context.Context, w *waiter, c Caller, timeout <-chan time.Time) error {
	if err := c.Listed(w.shown.ID, w.attached); err != nil {
		return d.leave(w, "drop", err)
	}
	if !w.attached {
		return d.leave(w, "", errors.New("nobody is attached to approve it"))
	}
	for {
		select {
		case <-w.ctx.Done():
			return w.refusal
		case <-timeout:
			return d.leave(
				w,
				"timeout",
				fmt.Errorf("the approval timed out after %s with no answer; ask the user before you try again",
					time.Duration(w.View.Approvals.Timeout)),
			)
		case <-w.Session.Context().Done():
			return d.leave(w, "end", w.Session.Err())
		case <-ctx.Done():
			if err := w.Session.Err(); err != nil {
				return d.leave(w, "end", err)
			} else if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return d.leave(w, "", errors.New("nobody has answered yet"))
			}
			return d.leave(w, "drop", context.Cause(ctx))
		case <-w.closed:
			d.mu.Lock()
			watched := len(d.watchers) > 0
			d.mu.Unlock()
			w.closed = nil
			if !watched {
				return d.leave(w, "", errors.New("the notification was closed with no answer"))
			}
		}
	}
}

// leave ends a wait that got no answer. With no event the request stays listed.
func (d *Desk) leave(w *waiter, event string, why error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	w.waiters--
	switch {
	case w.ctx.Err() != nil && event != "drop": // the answer came just in time
		return w.refusal
	case event == "":
		w.kept = true
		why = fmt.Errorf(
			"%w. Retrying or rewording will not help: ask the user to run `clawagent approve %s` outside the sandbox, then repeat the same request",
			why, w.shown.ID)
	case event != "drop" || w.waiters == 0 && !w.kept:
		d.refuse(w.request, event, why)
	}
	if w.ctx.Err() == nil {
		w.stale.Reset(listedFor)
	}
	return why
}
