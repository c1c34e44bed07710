package doctor

import "clawagent/proto"

func (d *doctor) checkApprovals(channels []proto.Channel) {
	if !d.config.Approvals.Terminal {
		d.add(Note, "approvals", "a request cannot be answered on claw-run's own terminal",
			"add `terminal: true` under approvals in the config")
	}
	for _, c := range channels {
		subject := "approvals." + c.Name
		switch {
		case !c.Up:
			d.relay(Failure, subject, c.Problem, "correct "+subject)
		case c.Problem != "":
			d.relay(Warning, subject, c.Problem, "correct "+subject)
		default:
			d.ok(subject, "a test has been sent")
		}
	}
}
