package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/internal/authority"
	"clawagent/agent/internal/session"
	"clawagent/proto"
)

// retryWithin is how long a yes for "once" waits for its request.
const retryWithin = 15 * time.Minute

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
				authority.Covers(g.Act, q.Act, name) &&
				(g.View == q.View || slices.Contains(g.View.Decide(q.Act, q.Tainted).Verdict.Rules(), name))
		})
		if i < 0 {
			return ""
		}
		id = grants[i].id
	}
	return id
}

func (d *Desk) dropGrants(which func(*grant) bool) {
	d.grants = slices.DeleteFunc(d.grants, func(g *grant) bool {
		if !which(g) {
			return false
		}
		g.stop()
		return true
	})
}

// Answer settles a request; where says how the person answered.
func (d *Desk) Answer(a proto.Answer, where string) (proto.Approval, error) {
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
	yes := a.Choice == proto.ChooseOnce || a.Choice == proto.ChooseRule
	var err error
	switch {
	case a.For < 0:
		err = errors.New("a grant must last longer than zero, such as 10m")
	case yes && info.Outdated:
		d.refuse(r, "drop", ErrTainted)
	case yes:
		err = d.approve(r, a, where)
	case a.Choice == proto.ChooseDeny, a.Choice == proto.ChooseRevoke:
		d.refuse(r, string(a.Choice), fmt.Errorf("the user denied it %s; do not try it another way", where))
	default:
		err = fmt.Errorf("%.40q is not a choice; send once, rule, deny or revoke", a.Choice)
	}
	d.mu.Unlock()
	if err == nil && a.Choice == proto.ChooseRevoke {
		r.Session.End(session.Revoked)
	}
	return info, err
}

func (d *Desk) approve(r *request, a proto.Answer, where string) error {
	g := &grant{Question: r.Question, id: a.ID, summary: shorten(r.shown.Summary), once: a.Choice == proto.ChooseOnce}
	span := "for the session"
	if g.once {
		span = "once"
		g.until = time.Now().Add(retryWithin)
	} else if a.For > 0 {
		span = "for " + a.For.String()
		g.until = time.Now().Add(a.For)
	}
	if err := d.record(r, "approve", config.Allow, "approved "+span+" "+where); err != nil {
		return fmt.Errorf("not approved, because the audit log cannot be written (%w); free some disk space", err)
	}
	g.stop = context.AfterFunc(r.Session.Context(), func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.dropGrants(func(other *grant) bool { return other == g })
	})
	d.grants = append(d.grants, g)
	for _, other := range slices.Clone(d.requests) {
		covered := !g.once && other.Session == r.Session && other.Verdict.Rule == r.Verdict.Rule &&
			other.View == r.View && authority.Covers(r.Act, other.Act, r.Verdict.Rule) &&
			other.Tainted == r.Tainted
		if other == r || covered && d.record(other, "approve", config.Allow, "covered by grant "+g.id) == nil {
			d.countPrompts(r.Session, -1)
			d.settle(other, nil)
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
