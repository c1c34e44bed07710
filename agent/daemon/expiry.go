package daemon

import (
	"context"
	"errors"
	"time"

	"clawagent/agent/session"
	"clawagent/proto"
)

// warnOfExpiry warns each time that a session nears its end. It looks
// at the clock, because a timer would not count a suspend.
func (d *daemon) warnOfExpiry(ctx context.Context) {
	var warned map[*session.Session]func() // each takes its warning down
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		due := map[*session.Session]func(){}
		for _, s := range d.sessions.Live() {
			lead := time.Duration(*d.sessions.Config().Approvals.ExpiryWarning)
			if lead >= s.TTL {
				lead = s.TTL / 2
			}
			// A child's lifetime is the agent's choice, and no reason to disturb anyone.
			if s.Renew || s.Parent != nil || lead == 0 || time.Until(s.Info().ExpiresAt) > lead {
				continue
			}
			due[s] = warned[s]
			if due[s] == nil {
				due[s] = d.policy.Desk.WarnOfExpiry(s)
			}
		}
		for s, takeDown := range warned {
			if due[s] == nil {
				takeDown()
			}
		}
		warned = due
	}
}

// endedBy is what a claw-run is told of its session's end.
func endedBy(cause error) proto.Ended {
	return proto.Ended{Reason: cause.Error(), Expired: errors.Is(cause, session.Expired)}
}

// markExpiry lets a claw-run that cannot resume its session tell an expiry from a revoke.
func markExpiry(err error) error {
	if errors.Is(err, session.Expired) {
		return &proto.Error{Status: proto.StatusTimeout, Message: err.Error()}
	}
	return err
}
