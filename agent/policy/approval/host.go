package approval

import (
	"slices"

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

// approveHost is for a yes that needs no approval kept: one that lasts, or that has calls waiting.
func (queue *Queue) approveHost(r *request, a proto.Answer, by notify.By, outcome string) error {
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
	r.Session.Limits.Prompts.Add(-1)
	queue.settle(r, nil, outcome)
	queue.releaseHosts()
	return nil
}

func (r *request) declineHost() {
	if to, err := rule.ParseEndpoint(r.shown.Host, 0); err == nil {
		r.Session.Decline(to.Host)
	}
}

// ReleaseHosts lets the connections go on that wait for a host which their session has since been given.
func (queue *Queue) ReleaseHosts() {
	queue.mu.Lock()
	defer queue.mu.Unlock()
	queue.releaseHosts()
}

func (queue *Queue) releaseHosts() {
	const outcome = "covered by a grant"
	for _, r := range slices.Clone(queue.requests) {
		if r.shown.Host != "" && r.Session.View().Scope.Has(r.host()) &&
			queue.record(r, "approve", rule.Allow, outcome, notify.By{}) == nil {
			r.Session.Limits.Prompts.Add(-1)
			queue.settle(r, nil, outcome)
		}
	}
}
