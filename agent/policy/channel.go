package policy

import (
	"fmt"

	"clawagent/agent/config"
	"clawagent/agent/policy/authority"
	"clawagent/agent/session"
	"clawagent/proto"
)

// keepChannelToken refuses a value that approvals use. The config cannot show that two sources hold the same one.
func (p *Policy) keepChannelToken(view *authority.View, name, value string) error {
	reserved := view.Approvals.Credentials()
	if len(reserved) == 0 || !p.KnownOf(reserved).Contains(value) {
		return nil
	}
	return proto.Refusal(fmt.Sprintf(
		"the credential %s holds the token that approvals use, which no session may have; the user must give it another", name))
}

// offerUntaint tells the person when only a taint stands in a request's way.
func (p *Policy) offerUntaint(s *session.Session, act authority.Act, now standing, d authority.Decision) {
	if now.tainted && d.Effect != config.Allow && now.view.Decide(act, false).Effect < d.Effect {
		p.Desk.OfferUntaint(s, "The rule "+p.Printable(d.Rule)+" has stopped one of its requests.")
	}
}
