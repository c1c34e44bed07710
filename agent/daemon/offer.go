package daemon

import (
	"context"
	"fmt"
	"time"

	"clawagent/agent/door/port"
	"clawagent/agent/policy/approval/notify"
	"clawagent/agent/policy/authority"
	"clawagent/agent/policy/rule"
	"clawagent/agent/session"
	"clawagent/internal/freeport"
	"clawagent/proto"
)

const (
	lookEvery = time.Second
	offerLife = 2 * time.Minute
	maxOffers = 16 // so that a session cannot keep ringing its terminal
)

// offerPorts offers, on a session's terminal, to publish each port on which a program inside starts to listen.
func (d *daemon) offerPorts(ctx context.Context, s *session.Session, terminal notify.Notifier) {
	defer d.policy.Recover(s)
	offered := map[int]bool{}
	for !s.SharesNet && len(offered) < maxOffers {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lookEvery):
		}
		for _, inside := range port.Unpublished(s) {
			if !offered[inside] && len(offered) < maxOffers {
				offered[inside] = true
				go d.offerPort(ctx, s, terminal, inside)
			}
		}
	}
}

func (d *daemon) offerPort(ctx context.Context, s *session.Session, terminal notify.Notifier, inside int) {
	ctx, settle := context.WithCancelCause(ctx)
	defer settle(nil)
	defer time.AfterFunc(offerLife, func() { settle(notify.Outcome("not published")) }).Stop()
	prompt := notify.Prompt{Root: s.ID, Approval: proto.Approval{
		ID: session.NewGrantID(), Session: s.ID, Door: proto.OfferDoor,
		Summary: fmt.Sprintf("a program in this session listens on port %d", inside),
	}}
	prompt.Answer = func(choice proto.Choice, by notify.By) error {
		if choice != proto.ChooseRule {
			settle(notify.Outcome("not published"))
			return nil
		}
		outside, err := freeport.Pick(inside)
		if err != nil {
			return err
		}
		right := authority.Resource{Kind: authority.PublishKind, Name: rule.Publication{Outside: outside, Inside: inside}.String()}
		log := func(g session.Grant) error { return d.logGrant(s, g, 0, s.Owner.PID) }
		if _, err := s.Amend(session.Amendment{Rights: []authority.Resource{right}, By: by.String(), Log: log}); err != nil {
			return err
		}
		settle(notify.Outcome(fmt.Sprintf("published at http://localhost:%d", outside)))
		return nil
	}
	if terminal.Reachable(ctx, prompt) {
		_ = terminal.Ask(ctx, prompt)
	}
}
