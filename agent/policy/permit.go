package policy

import (
	"clawagent/agent/audit"
	"clawagent/agent/session"
)

// A Permit is the yes to one request. It holds until it is released.
type Permit struct {
	*session.Hold
	Credentials []string          // the names of Secrets, sorted
	Secrets     map[string]string // by credential name

	policy  *Policy
	session *session.Session
	kind    audit.Kind
	seq     uint64
}

// Done logs how a permitted request turned out.
func (p *Permit) Done(outcome audit.Record) {
	outcome.Session = p.session.ID
	outcome.Kind = p.kind
	outcome.Request = p.seq
	p.policy.charge(p.session, &outcome)
	if p.kind == audit.HTTP { // these come by the thousand
		p.policy.log.Queue(outcome)
	} else {
		_, _ = p.policy.log.Write(outcome) // too late to refuse
	}
}
