package approval

import (
	"slices"

	"clawagent/agent/config"
	"clawagent/agent/policy/approval/notify"
	"clawagent/agent/policy/authority"
	"clawagent/agent/policy/rule"
	"clawagent/agent/session"
	"clawagent/proto"
)

// A request about an unlisted host differs from the others in three ways. All the connections
// that wait share one yes, a lasting yes adds the host to the session, and a no is remembered.

func (r *request) host() authority.Resource {
	return authority.Resource{Kind: authority.EgressKind, Name: r.shown.Host}
}

// approveHost is for a yes that needs no grant of the desk's: one that lasts, or that has calls waiting.
func (d *Desk) approveHost(r *request, a proto.Answer, by notify.By, outcome string) error {
	if a.Choice != proto.ChooseOnce {
		amendment := session.Amendment{
			Rights: []authority.Resource{r.host()},
			For:    a.For,
			By:     "an answer " + by.Where(),
			ID:     a.ID,
			Log:    func(session.Grant) error { return nil }, // the answer is on record
		}
		if _, err := r.Session.Amend(amendment); err != nil {
			return err
		}
	}
	d.countPrompts(r.Session, -1)
	d.settle(r, nil, outcome)
	d.releaseHosts()
	return nil
}

func (r *request) declineHost() {
	if to, err := rule.ParseAddress(r.shown.Host, 0); err == nil {
		r.Session.Decline(to.Host)
	}
}

// ReleaseHosts lets the connections go on that wait for a host which their session has since been given.
func (d *Desk) ReleaseHosts() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.releaseHosts()
}

func (d *Desk) releaseHosts() {
	const outcome = "covered by a grant"
	for _, r := range slices.Clone(d.requests) {
		if r.shown.Host != "" && r.Session.View().Scope.Has(r.host()) &&
			d.record(r, "approve", config.Allow, outcome, notify.By{}) == nil {
			d.countPrompts(r.Session, -1)
			d.settle(r, nil, outcome)
		}
	}
}
