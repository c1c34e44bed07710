package daemon

import (
	"context"
	"slices"
	"time"

	"clawagent/agent/policy/approval/notify"
	"clawagent/proto"
)

func (d *daemon) answerApproval(_ request, m proto.Answer) (proto.Message, error) {
	return d.policy.Desk.Answer(m, notify.User(notify.Shell))
}

func (d *daemon) listGrants(request, proto.ListGrants) (proto.Message, error) {
	return append(d.policy.Desk.Grants(), d.sessionGrants()...), nil
}

func (d *daemon) withdraw(_ request, m proto.Withdraw) (proto.Message, error) {
	if d.sessions.Withdraw(m.ID, "withdrawn by "+notify.User(notify.Shell).String()) {
		return proto.Done{}, nil
	}
	return proto.Done{}, d.policy.Desk.Withdraw(m.ID)
}

// listApprovals sends each request in a frame of its own, since one can be long.
func (d *daemon) listApprovals(r request, m proto.ListApprovals) (proto.Message, error) {
	var sent []proto.Approval
	send := func(m proto.Message) {
		_ = r.conn.SetWriteDeadline(time.Now().Add(time.Duration(d.sessions.Config().Proxy.WriteTimeout)))
		if r.conn.Send(m) != nil {
			_ = r.conn.Close() // a watcher that does not read is not attached
		}
	}
	update := func() {
		listed := d.policy.Desk.Requests()
		for _, a := range without(sent, listed) {
			send(d.policy.Desk.Settled(a.ID))
		}
		for _, a := range without(listed, sent) {
			send(a)
		}
		sent = listed
	}
	if !m.Watch {
		update()
		return proto.Done{}, nil
	}
	changes, leave := d.policy.Desk.Watch()
	defer leave()
	ctx, cancel := r.whileCallerStays(context.Background())
	defer cancel()
	update()
	send(proto.Done{})
	for {
		select {
		case <-changes:
			update()
		case <-ctx.Done():
			return nil, nil
		}
	}
}

func without(list, others []proto.Approval) []proto.Approval {
	ids := map[string]bool{}
	for _, a := range others {
		ids[a.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(a proto.Approval) bool { return ids[a.ID] })
}
