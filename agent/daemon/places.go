package daemon

import (
	"context"

	"clawagent/agent/config"
	"clawagent/agent/policy/approval/desktop"
	"clawagent/agent/policy/approval/notify"
)

// openDesk takes over the last daemon's requests and grants. It follows the restoring of sessions.
func (d *daemon) openDesk(ctx context.Context) {
	desk := d.policy.Desk
	if err := desk.Restore(d.runtimeDir+"/approvals", d.sessions); err != nil {
		d.log.Error().Err(err).Msg("some requests and grants were not taken over")
	}
	screen := &desktop.Notifier{
		Enabled: func() bool { return config.On(d.sessions.Config().Approvals.Notifications, true) },
	}
	desk.Attach(screen)
	go desk.Offer(ctx, screen)
	go d.warnOfExpiry(ctx)
	d.channels.life = ctx
	d.channels.running = map[notify.Place]runningChannel{}
	d.configureChannels(d.sessions.Config())
}
