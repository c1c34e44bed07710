package daemon

import (
	"context"
	"time"

	"clawagent/agent/internal/session"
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
