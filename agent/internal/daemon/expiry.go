package daemon

import (
	"context"
	"fmt"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/internal/approval/desktop"
	"clawagent/agent/internal/session"
	"clawagent/proto"
)

// warnOfExpiry shows a notification each time that a session nears its end. It
// looks at the clock, because a timer would not count a suspend.
func (d *daemon) warnOfExpiry(ctx context.Context) {
	var warned map[*session.Session]context.CancelFunc // each takes its warning down
	for tick := time.Tick(2 * time.Second); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		settings := d.sessions.Config().Approvals
		due := map[*session.Session]context.CancelFunc{}
		for _, s := range d.sessions.Live() {
			lead := time.Duration(*settings.ExpiryWarning)
			if lead >= s.TTL {
				lead = s.TTL / 2
			}
			// A child's lifetime is the agent's choice, and no reason to disturb anyone.
			if s.Renew || s.Parent != nil || lead == 0 || !config.On(settings.Notifications, true) ||
				time.Until(s.Info().ExpiresAt) > lead {
				continue
			}
			due[s] = warned[s]
			if due[s] == nil {
				due[s] = d.warn(s)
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

func (d *daemon) warn(s *session.Session) context.CancelFunc {
	ctx, takeDown := context.WithCancel(s.Context())
	end := s.Info().ExpiresAt
	who := s.ID
	if s.Name != "" {
		who += " (" + s.Name + ")"
	}
	go func() {
		key, _ := desktop.Show(ctx, desktop.Note{
			Title: fmt.Sprintf("Session %s expires at %s", who, end.Local().Format(time.TimeOnly)),
			Body: fmt.Sprintf("Its tools and connections stop then. To give it more time: clawagent extend %s 1h",
				s.ID),
			Buttons: []desktop.Button{{Key: "extend", Label: "Extend by 1 hour", Main: true}},
			Lasts:   max(time.Until(end), 0) + time.Second,
		})
		if key == "" {
			return
		}
		if _, err := d.extend(request{}, proto.Extend{Session: s.ID, By: time.Hour}); err != nil {
			d.log.Warn().Err(err).Msg("cannot extend the session")
		}
	}()
	return takeDown
}
