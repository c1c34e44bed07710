// Package authority answers one question: what may this session do now?
// It does no I/O and takes no locks. A View never changes once it is made.
//
// A reload never widens a live session. A View is computed from the config in
// force and the one that the session opened under, and gives only what both
// give. The "reload" tag of each config field says how the two are merged.
package authority

import (
	"reflect"
	"slices"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
	"clawagent/backends"
	"clawagent/proto"
)

// A Basis is what a session brings to each of its views.
type Basis struct {
	Profile string
	Opened  *config.Config // the config that the session, or its outermost parent, opened under
	Scope   Scope          // the most that it may have: what it has lost once is gone for good
	Last    *View          // its view until now, or nil

	Session  string   // its id, for the command that a refusal names
	Grants   []Grant  // its rights beside the profile
	Declined []string // the hosts that a person has said no to
}

// A View is all that a session may do at one moment.
type View struct {
	Profile string
	Scope   Scope // Kept, and what Grants add
	Network Network

	// These two are the basis of the next view.
	Kept   Scope
	Grants []Grant

	// These give no right, and so are those of the config in force.
	Limits    config.Settings
	Audit     config.Audit
	Approvals config.Approvals
	CA        config.CA

	// VerifiesCaller is set if only claw-shim may call a tool.
	VerifiesCaller bool
	// StripHeaders are taken out of every HTTP reply.
	StripHeaders []string

	session  string
	declined []string
	now      *config.Config
	opened   *config.Config
	parent   *View
	egress   rule.Hosts
	tools    map[string]config.Tool
}

// Compute returns a session's view under the config in force. A child gives its parent's view under the same config.
func Compute(now *config.Config, basis Basis, parent *View) *View {
	scope := basis.Scope.Intersect(ScopeOf(now.Profiles[basis.Profile]))
	if basis.Last != nil {
		scope.SSH = withoutDeleted(scope.SSH, basis.Last.now.Profiles[basis.Profile], now.Profiles[basis.Profile])
	}
	if parent != nil {
		scope = scope.Intersect(parent.Scope)
	}
	kept := scope
	grants := standing(basis.Grants, now, basis.Profile)
	opened := amended(basis.Opened, kept, grants)
	if parent != nil { // it holds each of a child's grants that defines anything
		opened = parent.opened
	}
	grants = slices.DeleteFunc(grants, func(g Grant) bool { return g.exposes(opened, now) })
	for _, g := range grants {
		scope = scope.with(g.Resource)
	}
	if parent != nil {
		scope = scope.Intersect(parent.Scope)
	}
	v := &View{
		Kept:           kept,
		Grants:         grants,
		session:        basis.Session,
		declined:       basis.Declined,
		Profile:        basis.Profile,
		Scope:          scope,
		Network:        networkOf(now, opened).revised(basis.Opened),
		Limits:         now.Proxy,
		Audit:          now.Audit,
		Approvals:      now.Approvals,
		CA:             now.HTTPProxy.CA,
		VerifiesCaller: now.Security.DenyUnverifiedCallerExe || opened.Security.DenyUnverifiedCallerExe,
		StripHeaders:   union(now.HTTPProxy.StripResponseHeaders, opened.HTTPProxy.StripResponseHeaders),
		now:            now.ForProfile(basis.Profile),
		opened:         opened.ForProfile(basis.Profile),
		parent:         parent,
		egress:         rule.ParseHosts(scope.Egress),
		tools:          map[string]config.Tool{},
	}
	if opened == now {
		v.opened = v.now
	}
	for _, name := range v.Scope.Tools {
		v.tools[name] = mergeTool(now.Tools[name], opened.Tools[name])
	}
	return v
}

// Tool returns a tool as the session has it. Its argument rules are applied by Decide.
func (v *View) Tool(name string) (config.Tool, bool) {
	tool, ok := v.tools[name]
	return tool, ok
}

// Source returns where a credential's value is kept. It belongs to the same
// config as the view's rules, so a new secret never meets old hosts.
func (v *View) Source(credential string) backends.Source {
	return v.now.Credentials[credential].Backend
}

// Lifecycle returns the steps to run for some events.
func (v *View) Lifecycle(events []proto.Event) []config.Lifecycle {
	var steps []config.Lifecycle
	for _, step := range v.opened.Lifecycle {
		kept := slices.ContainsFunc(v.now.Lifecycle, func(now config.Lifecycle) bool {
			return reflect.DeepEqual(now, step)
		})
		if kept && slices.Contains(events, step.Event) && slices.Contains(v.Scope.Tools, step.Tool) {
			steps = append(steps, step)
		}
	}
	return steps
}

// root returns the view of the outermost session of the family.
func (v *View) root() *View {
	for v.parent != nil {
		v = v.parent
	}
	return v
}
