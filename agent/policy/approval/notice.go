package approval

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/policy/approval/notify"
	"clawagent/agent/policy/rule"
	"clawagent/agent/session"
	"clawagent/proto"
)

// extension is what ChooseExtend adds to a session's life.
const extension = time.Hour

// taintDelay lets a request arrive before the notice that goes with it.
const taintDelay = time.Second

// WarnOfExpiry offers more time for a session, until that is given or takeDown is called.
func (queue *Queue) WarnOfExpiry(s *session.Session) (takeDown func()) {
	prompt := promptFor(s, proto.Approval{})
	prompt.Kind = notify.Expiry
	prompt.Until = s.Info().ExpiresAt
	queue.mu.Lock()
	defer queue.mu.Unlock()
	p := queue.post(s, prompt, 0)
	return func() {
		queue.mu.Lock()
		defer queue.mu.Unlock()
		queue.unpost(p, "the session has been given more time")
	}
}

// OfferUntaint offers to clear the taint of a session's family, unless that is on offer already.
// The reason must be printable.
func (queue *Queue) OfferUntaint(s *session.Session, reason string) {
	prompt := promptFor(s, proto.Approval{Reason: reason, Tainted: true})
	prompt.Kind = notify.Taint
	queue.mu.Lock()
	defer queue.mu.Unlock()
	if s.Tainted() && queue.taintNotice(s) == nil {
		queue.post(s.Root(), prompt, taintDelay)
	}
}

func (queue *Queue) taintNotice(s *session.Session) *posting {
	for _, p := range queue.notices {
		if p.prompt.Kind == notify.Taint && p.prompt.Root == s.Root().ID {
			return p
		}
	}
	return nil
}

// Untaint clears the taint of a session's family. Calls that wait only because of it are judged again.
func (queue *Queue) Untaint(s *session.Session, by notify.By) error {
	queue.mu.Lock()
	defer queue.mu.Unlock()
	return queue.untaint(s, by)
}

// errUntainted has a request judged again, like any other change of the taint.
type errUntainted struct{}

func (errUntainted) Error() string        { return "the session's taint has been cleared since it asked" }
func (errUntainted) Is(target error) bool { return target == ErrTainted }

func (queue *Queue) untaint(s *session.Session, by notify.By) error {
	if _, err := queue.write(audit.Record{Kind: audit.Session, Session: s.ID, Event: "untaint", By: by.String()}); err != nil {
		return err
	}
	s.SetTainted(false)
	if p := queue.taintNotice(s); p != nil {
		queue.unpost(p, "the taint was cleared "+by.Where())
	}
	for _, r := range slices.Clone(queue.requests) {
		if r.Session.Root() == s.Root() && r.Act != nil && r.View.Decide(r.Act, false).Effect == rule.Allow {
			queue.refuse(r, "drop", errUntainted{})
		}
	}
	return nil
}

// post shows a notice about a session, after a delay. Like all that follows, it is called with mu held.
func (queue *Queue) post(s *session.Session, prompt notify.Prompt, delay time.Duration) *posting {
	prompt.ID = session.NewGrantID()
	prompt.Session = s.ID
	prompt.Name = s.Name
	prompt.Seed = rand.Text()
	p := newPosting(prompt)
	p.prompt.Answer = func(choice proto.Choice, by notify.By) error {
		queue.mu.Lock()
		err := queue.answerNotice(s, p, choice, by)
		queue.mu.Unlock()
		if err == nil && choice == proto.ChooseRevoke {
			s.End(session.Revoked)
		}
		return err
	}
	queue.notices = append(queue.notices, p)
	stop := context.AfterFunc(s.Context(), func() {
		queue.mu.Lock()
		defer queue.mu.Unlock()
		outcome := "the session is over"
		if errors.Is(s.Err(), session.ErrLeaving) {
			outcome = "the daemon has stopped"
		}
		queue.unpost(p, outcome)
	})
	context.AfterFunc(p.ctx, func() { stop() })
	time.AfterFunc(delay, func() {
		places := queue.reachable(p.ctx, p.prompt)
		queue.mu.Lock()
		defer queue.mu.Unlock()
		queue.show(p, places...)
	})
	return p
}

func (queue *Queue) unpost(p *posting, outcome string) {
	queue.notices = slices.DeleteFunc(queue.notices, func(other *posting) bool { return other == p })
	p.cancel(notify.Outcome(outcome))
}

func (queue *Queue) answerNotice(s *session.Session, p *posting, choice proto.Choice, by notify.By) error {
	record := audit.Record{Kind: audit.Session, Session: s.ID, Event: string(choice), By: by.String()}
	switch {
	case p.ctx.Err() != nil || s.Err() != nil:
		return errors.New("this no longer awaits an answer")
	case !slices.Contains(p.prompt.Choices(), choice):
		return fmt.Errorf("%.40q is not one of the choices", choice)
	case choice == proto.ChooseUntaint:
		return queue.untaint(s, by)
	case choice == proto.ChooseRevoke:
		_, _ = queue.write(record) // a revoke works on a full disk
		queue.unpost(p, "the session was revoked "+by.Where())
		return nil
	}
	record.Summary = "by " + extension.String()
	if _, err := queue.write(record); err != nil {
		return err
	}
	s.Extend(extension)
	queue.unpost(p, "the session now lasts until "+s.Info().ExpiresAt.Local().Format(time.TimeOnly))
	return nil
}
