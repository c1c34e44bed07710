package approval

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"clawagent/agent/policy/approval/notify"
	"clawagent/agent/policy/rule"
	"clawagent/agent/session"
	"clawagent/proto"
)

// retryWithin is how long a yes for "once" waits for its request.
const retryWithin = 15 * time.Minute

// maxSummary bounds, in bytes, what the list of grants shows of a request.
const maxSummary = 240

// Granted returns the id of a grant that covers the question, or "". It uses one for once up.
func (q Question) Granted() (id string) {
	grants := q.approvals()
	for _, g := range grants {
		if g.Approval.Once && q.isAnsweredBy(g) && q.Session.UseUp(g.ID) {
			return g.ID
		}
	}
	for _, name := range q.Verdict.Rules() {
		i := slices.IndexFunc(grants, func(g session.Grant) bool {
			a := g.Approval
			if a.Once || !slices.Contains(rule.Verdict{Rule: a.Rule}.Rules(), name) || !a.Covers(q.extent(), name) {
				return false
			}
			// A reload can give a rule's name to another rule.
			return g.Config == q.View.Config() || slices.Contains(q.View.Under(g.Config).Decide(q.Act, q.Tainted).Rules(), name)
		})
		if i < 0 {
			return ""
		}
		id = grants[i].ID
	}
	return id
}

func (q Question) approvals() []session.Grant {
	return slices.DeleteFunc(q.Session.Grants(), func(g session.Grant) bool { return g.Approval == nil })
}

// isAnsweredBy reports whether a grant was given for this very question.
func (q Question) isAnsweredBy(g session.Grant) bool {
	a := g.Approval
	return bytes.Equal(a.Key, q.Key[:]) && a.Rule == q.Verdict.Rule && a.Tainted == q.Tainted &&
		(a.Once || g.Config == q.View.Config())
}

// Answer settles a request. The first answer counts, and any other gets an error.
func (queue *Queue) Answer(a proto.Answer, by notify.By) (proto.Approval, error) {
	queue.mu.Lock()
	i := slices.IndexFunc(queue.requests, func(r *request) bool { return r.shown.ID == a.ID && r.Session.Err() == nil })
	if i < 0 {
		queue.mu.Unlock()
		return proto.Approval{}, fmt.Errorf(
			"no request %.40q awaits an answer: it was settled, or its session has ended; `clawagent approvals` lists those that do",
			a.ID)
	}
	r := queue.requests[i]
	info := r.info()
	yes := notify.Allows(a.Choice)
	var err error
	switch {
	case a.For < 0:
		err = errors.New("a grant must last longer than zero, such as 10m")
	case a.Choice == proto.ChooseOnce && r.shown.Partial:
		err = fmt.Errorf("not approved, since you could not see all of its body; to allow whatever its rule asks about "+
			"for a while, run `clawagent approve %s --for 5m`", a.ID)
	case yes && info.Outdated:
		queue.refuse(r, "drop", ErrTainted)
	case yes:
		err = queue.approve(r, a, by)
	case a.Choice == proto.ChooseDeny, a.Choice == proto.ChooseRevoke:
		queue.deny(r, a.Choice, by)
	default:
		err = fmt.Errorf("%.40q is not a choice; send once, rule, deny or revoke", a.Choice)
	}
	queue.mu.Unlock()
	if err == nil && a.Choice == proto.ChooseRevoke {
		r.Session.End(session.Revoked)
	}
	return info, err
}

func (queue *Queue) deny(r *request, choice proto.Choice, by notify.By) {
	why := fmt.Errorf("the user denied it %s; do not try it another way", by.Where())
	outcome := "denied " + by.Where()
	if choice == proto.ChooseRevoke {
		outcome += ", and its session revoked"
	}
	_ = queue.record(r, string(choice), rule.Deny, why.Error(), by) // the answer is no either way
	r.declineHost()
	queue.settle(r, why, outcome)
}

func (queue *Queue) approve(r *request, a proto.Answer, by notify.By) error {
	once := a.Choice == proto.ChooseOnce
	span := "for the session"
	if once {
		span = "once"
		a.For = retryWithin
	} else if a.For > 0 {
		span = "for " + a.For.String()
	}
	outcome := "approved " + span + " " + by.Where()
	if err := queue.record(r, "approve", rule.Allow, outcome, by); err != nil {
		return fmt.Errorf("not approved, because the audit log cannot be written (%w); free some disk space", err)
	}
	if r.waiters == 0 {
		outcome += "; the call no longer waits, so tell the agent to try it again"
	}
	if r.shown.Host != "" && (!once || r.waiters > 0) {
		return queue.approveHost(r, a, by, outcome)
	}
	r.Session.Approve(a.ID, r.View, session.Approval{
		Rule: r.Verdict.Rule, Key: r.Key[:], Once: once, Tainted: r.Tainted, Extent: r.extent(),
		Subject: r.Subject, Summary: notify.Shorten(r.shown.Summary, maxSummary),
	}, a.For)
	for _, other := range slices.Clone(queue.requests) {
		covered := !once && other.Session == r.Session && other.Verdict.Rule == r.Verdict.Rule &&
			other.View == r.View && r.extent().Covers(other.extent(), r.Verdict.Rule) &&
			other.Tainted == r.Tainted
		if other == r || covered && queue.record(other, "approve", rule.Allow, "covered by grant "+a.ID, by) == nil {
			r.Session.Limits.Prompts.Add(-1)
			queue.settle(other, nil, outcome)
		}
	}
	return nil
}

// ErrHostAsks is what a question with HostAsks gets in place of a wait. If it comes with
// an id, the places that are attached have been asked too, and the host may wait for them.
var ErrHostAsks = errors.New("the host is to ask")

// AnsweredInChat takes a request down everywhere, on the word of the host that asked it.
// That word comes from inside the sandbox, so it grants nothing.
func (queue *Queue) AnsweredInChat(s *session.Session, id string, allowed bool) {
	queue.mu.Lock()
	defer queue.mu.Unlock()
	i := slices.IndexFunc(queue.requests, func(r *request) bool { return r.shown.ID == id && r.Session == s && r.HostAsks })
	if i < 0 {
		return
	}
	outcome := "denied "
	if allowed {
		outcome = "approved once "
	}
	outcome += notify.By{Via: notify.Chat}.Where()
	queue.settle(queue.requests[i], errors.New("it was "+outcome), outcome)
}
