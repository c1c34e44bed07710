package http

import (
	"slices"

	"clawagent/agent/config"
	"clawagent/agent/policy/authority"
)

// findRemotes puts the workspace's remotes into the act, if a rule is about them.
func (x *exchange) findRemotes(act *authority.Send, routes []*config.Route) {
	if slices.ContainsFunc(routes, (*config.Route).UsesRemotes) {
		act.Remotes.Trusted, act.Remotes.Pending = x.Remotes.At(x.port.session.Root().ID, x.to.Host)
	}
}

// trustApproved keeps the remote that a permitted request needed a person's approval for.
func (x *exchange) trustApproved(act authority.Send) {
	for _, remote := range x.permit.View().AskedRemotes(act) {
		x.Remotes.Trust(x.port.session.Root().ID, x.to.Host, remote)
	}
}
