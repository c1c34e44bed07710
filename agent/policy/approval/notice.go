package approval

import (
	"context"
	"crypto/rand"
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

// extension is what ChooseExtend adds to a session's life.
const extension = time.Hour

// taintDelay lets a request arrive before the notice that goes with it.
const taintDelay = time.Second

// WarnOfExpiry offers more time for a session, until that is given or takeDown is called.
func (d *Desk) WarnOfExpiry(s *session.Session) (takeDown func()) {
	prompt := promptFor(s, proto.Approval{})
	prompt.Kind = notify.Expiry
	prompt.Until = s.Info().ExpiresAt
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.post(s, prompt, 0)
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.unpost(p, "the session has been given more time")
	}
}

// OfferUntaint offers to clear the taint of a session's family, unless that is on offer already.
// The reason must be printable.
func (d *Desk) OfferUntaint(s *session.Session, reason string) {
	prompt := promptFor(s, proto.Approval{Reason: reason, Tainted: true})
	prompt.Kind = notify.Taint
	d.mu.Lock()
	defer d.mu.Unlock()
	if s.Tainted() && d.taintNotice(s) == nil {
		d.post(s.Root(), prompt, taintDelay)
	}
}

func (d *Desk) taintNotice(s *session.Session) *posting {
	for _, p := range d.notices {
		if p.prompt.Kind == notify.Taint && p.prompt.Root == s.Root().ID {
			return p
		}
	}
	return nil
}

// Untaint clears the taint of a session's family. Calls that wait only because of it are judged again.
func (d *Desk) Untaint(s *session.Session, by notify.By) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.untaint(s, by)
}

// errUntainted has a request judged again, like any other change of the taint.
type errUntainted struct{}

func (errUntainted) Error() string        { return "the session's taint has been cleared since it asked" }
func (errUntainted) Is(target error) bool { return target == ErrTainted }

func (d *Desk) untaint(s *session.Session, by notify.By) error {
	if _, err := d.write(audit.Record{Kind: audit.Session, Session: s.ID, Event: "untaint", By: by.String()}); err != nil {
		return err
	}
	s.SetTainted(false)
	if p := d.taintNotice(s); p != nil {
		d.unpost(p, "the taint was cleared "+by.Where())
	}
	for _, r := range slices.Clone(d.requests) {
		if r.Session.Root() == s.Root() && r.Act != nil && r.View.Decide(r.Act, false).Effect == config.Allow {
			d.refuse(r, "drop", errUntainted{})
		}
	}
	return nil
}

// post shows a notice about a session, after a delay. Like all that follows, it is called with mu held.
func (d *Desk) post(s *session.Session, prompt notify.Prompt, delay time.Duration) *posting {
	prompt.ID = newID()
	prompt.Session = s.ID
	prompt.Name = s.Name
	prompt.Seed = rand.Text()
	p := newPosting(prompt)
	p.prompt.Answer = func(choice proto.Choice, by notify.By) error {
		d.mu.Lock()
		err := d.answerNotice(s, p, choice, by)
		d.mu.Unlock()
		if err == nil && choice == proto.ChooseRevoke {
			s.End(session.Revoked)
		}
		return err
	}
	d.notices = append(d.notices, p)
	stop := context.AfterFunc(s.Context(), func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		outcome := "the session is over"
		if errors.Is(s.Err(), session.ErrLeaving) {
			outcome = "the daemon has stopped"
		}
		d.unpost(p, outcome)
	})
	context.AfterFunc(p.ctx, func() { stop() })
	time.AfterFunc(delay, func() {
		places := d.reachable(p.ctx, p.prompt)
		d.mu.Lock()
		defer d.mu.Unlock()
		d.show(p, places...)
	})
	return p
}

func (d *Desk) unpost(p *posting, outcome string) {
	d.notices = slices.DeleteFunc(d.notices, func(other *posting) bool { return other == p })
	p.cancel(notify.Outcome(outcome))
}

func (d *Desk) answerNotice(s *session.Session, p *posting, choice proto.Choice, by notify.By) error {
	record := audit.Record{Kind: audit.Session, Session: s.ID, Event: string(choice), By: by.String()}
	switch {
	case p.ctx.Err() != nil || s.Err() != nil:
		return errors.New("this no longer awaits an answer")
	case !slices.Contains(p.prompt.Choices(), choice):
		return fmt.Errorf("%.40q is not one of the choices", choice)
	case choice == proto.ChooseUntaint:
		return d.untaint(s, by)
	case choice == proto.ChooseRevoke:
		_, _ = d.write(record) // a revoke works on a full disk
		d.unpost(p, "the session was revoked "+by.Where())
		return nil
	}
	record.Summary = "by " + extension.String()
	if _, err := d.write(record); err != nil {
		return err
	}
	s.Extend(extension)
	d.unpost(p, "the session now lasts until "+s.Info().ExpiresAt.Local().Format(time.TimeOnly))
	return nil
}
