package setup

import (
	"fmt"
	"slices"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
	"clawagent/agent/setup/hosts"

	"go.yaml.in/yaml/v3"
)

const anyHost = "any"

// listHosts gives a profile its agents' hosts. With o.Egress it adds the registries, and says what happens to the rest.
func (p *plan) listHosts(o Options, has config.Profile, agents []hosts.Host) error {
	open := slices.Contains(has.Egress, "*")
	_, unlisted := lookUpPath(p.text, "profiles", o.Profile, "unlisted_hosts")
	switch {
	case o.Egress == anyHost && !open:
		return p.merge(profile(o.Profile, map[string][]string{"egress": {"*"}}))
	case o.Egress == anyHost, o.Egress == "" && open:
		return nil
	case o.Egress == "":
	case o.Egress != rule.Ask.String() && o.Egress != rule.Deny.String():
		return fmt.Errorf("--egress %q is not known; write ask, deny or any", o.Egress)
	case unlisted != nil && unlisted.Value != o.Egress:
		return fmt.Errorf("the profile %s has unlisted_hosts: %s; change that line", o.Profile, unlisted.Value)
	case open:
		if _, err := p.remove(o.Profile, "egress", "*"); err != nil {
			return err
		}
	}
	var entries []*yaml.Node
	for _, host := range agents {
		if host.Hosts == "" {
			p.notes = append(p.notes, "  add the hosts of "+host.Title+"'s model and channels to the profile's egress, or a preset for each")
		} else {
			entries = append(entries, scalar(host.Hosts))
		}
	}
	if o.Egress == "" {
		return p.list(o.Profile, entries...)
	}
	// An agent that could reach its model until now, or that has not been named, must not lose it.
	if _, written := lookUpPath(p.original, "profiles", o.Profile); len(agents) == 0 && (open || written == nil) {
		entries = append(entries, scalar("agents"))
	}
	if err := p.list(o.Profile, append(entries, scalar("registries"))...); err != nil {
		return err
	}
	if slices.Contains(p.to.Profiles[o.Profile].Egress, "*") {
		return fmt.Errorf("the profile %s has '*' in its egress by extends; remove that, and run this again", o.Profile)
	}
	return p.merge(underProfile(o.Profile, scalar("unlisted_hosts"), scalar(o.Egress)))
}
