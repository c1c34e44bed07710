package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/policy/approval/notify"
	"clawagent/agent/session"
	"clawagent/proto"
)

// retryWithin is how long a yes for "once" waits for its request.
const retryWithin = 15 * time.Minute

// maxSummary bounds, in bytes, what the list of grants shows of a request.
const maxSummary = 240

// A grant is a yes to a Question: to that request once, or else to its rules.
type grant struct {
	Question
	id, summary string
	once        bool
	until       time.Time // zero for the rest of the session
	stop        func() bool
}

func (g *grant) inForce() bool {
	// Only the wall clock counts a suspend, and only the other cannot be set back.
	now := time.Now()
	timely := g.until.IsZero() || now.Before(g.until) && now.Round(0).Before(g.until)
	return timely && g.Session.Err() == nil && !g.outdated()
}

// Granted returns the id of a grant that covers q, and uses it up if it is for once.
func (d *Desk) Granted(q Question) (id string) {
	d.mu.Lock()
	d.dropGrants(func(g *grant) bool { return !g.inForce() })
	if i := slices.IndexFunc(d.grants, func(g *grant) bool { return g.once && g.same(q) }); i >= 0 {
		defer d.mu.Unlock()
		id = d.grants[i].id
		d.dropGrants(func(g *grant) bool { return g.id == id })
		return id
	}
	grants := slices.Clone(d.grants)
	d.mu.Unlock()
	for _, name := range q.Verdict.Rules() {
		i := slices.IndexFunc(grants, func(g *grant) bool {
			// A reload can give a rule's name to another rule.
			return !g.once && g.Session == q.Session && slices.Contains(g.Verdict.Rules(), name) &&
				g.extent().Covers(q.extent(), name) &&
				(g.View == q.View || slices.Contains(g.View.Decide(q.Act, q.Tainted).Rules(), name))
		})
		if i < 0 {
			return ""
		}
		id = grants[i].id
	}
	return id
}

func (d *Desk) addGrant(g *grant) {
	g.stop = context.AfterFunc(g.Session.Context(), func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.dropGrants(func(other *grant) bool { return other == g })
	})
	d.grants = append(d.grants, g)
}

func (d *Desk) dropGrants(which func(*grant) bool) {
	losers := map[*session.Session]bool{}
	d.grants = slices.DeleteFunc(d.grants, func(g *grant) bool {
		if !which(g) {
			return false
		}
		g.stop()
		losers[g.Session] = true
		return true
	})
	for s := range losers {
		d.save(s)
	}
}

// Answer settles a request. The first answer counts, and any other gets an error.
func (d *Desk) Answer(a proto.Answer, by notify.By) (proto.Approval, error) {
	d.mu.Lock()
	i := slices.IndexFunc(d.requests, func(r *request) bool { return r.shown.ID == a.ID && r.Session.Err() == nil })
	if i < 0 {
		d.mu.Unlock()
		return proto.Approval{}, fmt.Errorf(
			"no request %.40q awaits an answer: it was settled, or its session has ended; `clawagent approvals` lists those that do",
			a.ID)
	}
	r := d.requests[i]
	info := r.info()
	yes := notify.Allows(a.Choice)
	var err error
	switch {
	case a.For < 0:
		err = errors.New("a grant must last longer than zero, such as 10m")
	case yes && info.Outdated:
		d.refuse(r, "drop", ErrTainted)
	case yes:
		err = d.approve(r, a, by)
	case a.Choice == proto.ChooseDeny, a.Choice == proto.ChooseRevoke:
		d.deny(r, a.Choice, by)
	default:
		err = fmt.Errorf("%.40q is not a choice; send once, rule, deny or revoke", a.Choice)
	}
	d.mu.Unlock()
	if err == nil && a.Choice == proto.ChooseRevoke {
		r.Session.End(session.Revoked)
	}
	return info, err
}

func (d *Desk) deny(r *request, choice proto.Choice, by notify.By) {
	why := fmt.Errorf("the user denied it %s; do not try it another way", by.Where())
	outcome := "denied " + by.Where()
	if choice == proto.ChooseRevoke {
		outcome += ", and its session revoked"
	}
	_ = d.record(r, string(choice), config.Deny, why.Error(), by) // the answer is no either way
	r.declineHost()
	d.settle(r, why, outcome)
}

func (d *Desk) approve(r *request, a proto.Answer, by notify.By) error {
	g := &grant{Question: r.Question, id: a.ID, once: a.Choice == proto.ChooseOnce}
	g.summary = notify.Shorten(r.shown.Summary, maxSummary)
	span := "for the session"
	if g.once {
		span = "once"
		g.until = time.Now().Add(retryWithin)
	} else if a.For > 0 {
		span = "for " + a.For.String()
		g.until = time.Now().Add(a.For)
	}
	outcome := "approved " + span + " " + by.Where()
	if err := d.record(r, "approve", config.Allow, outcome, by); err != nil {
		return fmt.Errorf("not approved, because the audit log cannot be written (%w); free some disk space", err)
	}
	if r.waiters == 0 {
		outcome += "; the call no longer waits, so tell the agent to try it again"
	}
	if r.shown.Host != "" && (!g.once || r.waiters > 0) {
		return d.approveHost(r, a, by, outcome)
	}
	d.addGrant(g)
	for _, other := range slices.Clone(d.requests) {
		covered := !g.once && other.Session == r.Session && other.Verdict.Rule == r.Verdict.Rule &&
			other.View == r.View && r.extent().Covers(other.extent(), r.Verdict.Rule) &&
			other.Tainted == r.Tainted
		if other == r || covered && d.record(other, "approve", config.Allow, "covered by grant "+g.id, by) == nil {
			d.countPrompts(r.Session, -1)
			d.settle(other, nil, outcome)
		}
	}
	return nil
}

// Grants returns those in force, oldest first.
func (d *Desk) Grants() proto.ApprovalGrants {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dropGrants(func(g *grant) bool { return !g.inForce() })
	list := proto.ApprovalGrants{}
	for _, g := range d.grants {
		list = append(
			list,
			proto.ApprovalGrant{
				ID:        g.id,
				Session:   g.Session.ID,
				Rule:      g.Verdict.Rule,
				Once:      g.once,
				Summary:   g.summary,
				ExpiresAt: g.until.Round(time.Second),
			},
		)
	}
	return list
}

// Withdraw ends a grant.
func (d *Desk) Withdraw(id string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.grants, func(g *grant) bool { return g.id == id })
	if i < 0 {
		return fmt.Errorf("there is no grant %.40q; `clawagent grants` lists them", id)
	}
	g := d.grants[i]
	d.dropGrants(func(other *grant) bool { return other == g })
	// Like a revoke, this works on a full disk.
	_, _ = d.write(
		audit.Record{
			Kind:     audit.Approval,
			Session:  g.Session.ID,
			Approval: id,
			Event:    "withdraw",
			Rule:     g.Verdict.Rule,
			Summary:  g.Subject,
		},
	)
	return nil
}
