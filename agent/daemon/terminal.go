package daemon

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"clawagent/agent/policy/approval/terminal"
	"clawagent/agent/session"
	"clawagent/proto"
)

// attend makes a claw-run's terminal a place to answer, for as long as it stays.
func (d *daemon) attend(r request, _ proto.Attend) (proto.Message, error) {
	enabled := func() bool { return d.sessions.Config().Approvals.Terminal }
	if !enabled() {
		return nil, errors.New("approvals.terminal is not set")
	}
	all := d.sessions.All()
	i := slices.IndexFunc(all, func(s *session.Session) bool { return s.Owner == r.peer.ID && s.Parent == nil })
	if i < 0 {
		return nil, proto.Refusal("only the claw-run of an outermost session can offer its terminal")
	}
	s := all[i]
	place := terminal.New(terminal.Session{
		ID:       s.ID,
		Enabled:  enabled,
		SaveHost: func(a proto.Approval) error { return d.saveHost(s, a) },
	}, r.conn)
	detach := d.policy.Desk.Attach(place)
	defer detach()
	d.answer(r.conn, proto.Done{}, nil)
	d.policy.Desk.Offer(context.Background(), place)
	place.Serve()
	return nil, nil
}

func (d *daemon) saveHost(s *session.Session, a proto.Approval) error {
	if s.Tainted() && !a.Tainted {
		return errors.New("not saved, since the session has been tainted since it asked")
	}
	output, err := exec.Command(d.programs+"/clawagent", "save-host", "--", a.Profile, a.Host).CombinedOutput()
	if err != nil {
		d.log.Error().Bytes("output", output).Msg("a host was not saved")
		return fmt.Errorf("not saved; `clawagent approve %s --save` says why", a.ID)
	}
	return nil
}
