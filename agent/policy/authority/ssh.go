package authority

import (
	"fmt"
	"slices"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

// Sign is the act of using an SSH key, as far as its purpose could be proved.
type Sign struct {
	Key     string // its name in the config
	Listing bool   // only its public half is wanted
	Relayed bool   // the request came through a forwarded agent
	Commit  bool

	// Of a login: the user, and the granted hosts that have the server's key.
	User      string
	Addresses []string
	// Flaw says why a key with hosts might not cover the act, and the cure.
	Flaw string
}

func (s Sign) coveredBy(g config.SSHGrant) bool {
	switch {
	case g.Key != s.Key:
		return false
	case g.Use == config.SSHAnything:
		return true
	case s.Relayed:
		return false
	case s.Listing:
		return true
	case g.Use == config.SSHCommits:
		return s.Commit
	}
	return slices.Contains(s.Addresses, g.Host.Address) && (g.Host.User == "" || g.Host.User == s.User)
}

func (s Sign) needs(v *View) Decision {
	grants := config.ParseSSHGrants(v.Scope.SSH)
	covered := slices.ContainsFunc(grants, s.coveredBy)
	var reason string
	switch {
	case covered && config.IsFingerprint(s.Key):
		return Decision{}
	case covered:
		return Decision{Credentials: []string{s.Key}}
	case !slices.ContainsFunc(grants, func(g config.SSHGrant) bool { return g.Key == s.Key }):
		reason = "is not one of this session's; the user can add it under ssh in the profile"
	case s.Relayed:
		reason = "has hosts, so it is not served to a forwarded agent or after a faulty bind; " +
			"jump with ssh -J instead of -A"
	default:
		reason = fmt.Sprintf("is only for %s; %s", config.SSHUses(s.Key, grants), s.Flaw)
	}
	return missing(SSHKind, s.Key, "the key "+s.Key+" "+reason)
}

// The parents' profiles count too, or a child could shed an `ask` by naming another profile.
func (s Sign) judge(v *View, c *config.Config, tainted bool) rule.Verdict {
	var verdict rule.Verdict
	for ; v != nil && !s.Listing; v = v.parent {
		for i, entry := range c.Profiles[v.Profile].SSH {
			if !slices.ContainsFunc(entry.Grants(), s.coveredBy) {
				continue
			}
			key := fmt.Sprintf("profiles.%s.ssh.%d", v.Profile, i)
			verdict = verdict.Worst(whenTainted(tainted, entry.WhenTainted, key))
			if entry.Ask {
				const reason = "this key signs only with the user's approval"
				verdict = verdict.Worst(rule.Verdict{Effect: rule.Ask, Rule: key + ".ask", Reason: reason})
			}
		}
	}
	return verdict
}

func (Sign) loses(_, _ *View) bool { return false }

// SignsCommits reports whether the session has a key that its profile marks with sign_commits.
func (v *View) SignsCommits() bool {
	return slices.ContainsFunc(v.now.Profiles[v.Profile].SSH, func(k config.SSHKey) bool {
		return k.SignCommits && slices.Contains(v.Scope.SSH, config.SSHGrant{Key: k.Key, Use: config.SSHCommits}.String())
	})
}

// hasSSHTunnel reports whether a key's hosts lead to an endpoint. A key with no hosts
// covers every login but leads nowhere, so each profile on the way must name the host.
func (v *View) hasSSHTunnel(to rule.Endpoint) bool {
	names := func(grants []string) bool { return config.SSHTunnel(grants, to.Host, to.Port) }
	if !names(v.Scope.SSH) || !names(v.now.Profiles[v.Profile].SSHGrants()) {
		return false
	}
	if v.parent != nil {
		return v.parent.hasSSHTunnel(to)
	}
	return names(v.opened.Profiles[v.Profile].SSHGrants())
}

// intersectSSH returns the uses of keys that both lists allow.
func intersectSSH(a, b []string) []string {
	both := []string{}
	limits := config.ParseSSHGrants(b)
	for _, g := range config.ParseSSHGrants(a) {
		for _, limit := range limits {
			if coversSSH(limit, g) {
				both = union(both, []string{g.String()})
			} else if coversSSH(g, limit) && !slices.Contains(limits, g) {
				both = union(both, []string{limit.String()})
			}
		}
	}
	return both
}

// withoutDeleted drops the logins that an edit deleted and put nothing in place
// of. Deleting one takes it away, even where a wider entry was already listed.
func withoutDeleted(held []string, before, after config.Profile) []string {
	was := before.SSHGrants()
	is := after.SSHGrants()
	added := slices.DeleteFunc(slices.Clone(is), func(g string) bool { return slices.Contains(was, g) })
	return slices.DeleteFunc(held, func(g string) bool {
		return slices.Contains(was, g) && !slices.Contains(is, g) && len(intersectSSH([]string{g}, added)) == 0
	})
}

func coversSSH(wide, narrow config.SSHGrant) bool {
	anyUser := narrow
	anyUser.Host.User = ""
	return wide == narrow || wide == anyUser || wide.Key == narrow.Key && wide.Use == config.SSHAnything
}
