package config

import (
	"cmp"
	"time"
)

// DefaultProfile is the profile of a session that names none.
const DefaultProfile = "default"

// A Profile is what a session may do. It grants only what it lists.
type Profile struct {
	TTL       Duration          `yaml:"ttl" reload:"fixed"`
	Tools     []string          `yaml:"tools" reload:"narrows"`
	Routes    []string          `yaml:"routes" reload:"narrows"`
	Egress    []string          `yaml:"egress" reload:"narrows"`
	Env       map[string]string `yaml:"env" reload:"narrows"`
	SSH       []SSHKey          `yaml:"ssh" reload:"narrows"`
	Databases []string          `yaml:"databases" reload:"narrows"`
	Read      []Path            `yaml:"read" reload:"narrows"`
	Write     []Path            `yaml:"write" reload:"narrows"`
	Hide      []Path            `yaml:"hide" reload:"adds"`

	Ports         []string          `yaml:"ports" reload:"narrows"`
	Publish       []string          `yaml:"publish" reload:"narrows"`
	UnlistedHosts string            `yaml:"unlisted_hosts" reload:"narrows"`
	Vars          map[string]string `yaml:"vars" reload:"fixed"`

	// Extends is carried out when the config is read, so the other keys hold what comes by it.
	Extends    string `yaml:"extends" reload:"narrows"`
	Workspaces []Path `yaml:"workspaces" reload:"fixed"`

	Home    string   `yaml:"home" reload:"fixed"`
	Inherit []string `yaml:"inherit" reload:"fixed"`

	Snapshot *bool `yaml:"snapshot" reload:"fixed"`
	Hold     *bool `yaml:"hold" reload:"fixed"`
}

// Placeholders lists the profile's env as NAME=credential.
func (p Profile) Placeholders() (list []string) {
	for _, name := range Names(p.Env) {
		list = append(list, name+"="+p.Env[name])
	}
	return list
}

func (c *Config) checkProfiles(d *decoder) {
	routes := c.routeHosts()
	if c.Profiles == nil {
		c.Profiles = map[string]Profile{DefaultProfile: {Tools: Names(c.Tools), Routes: routes, Egress: []string{"*"}}}
	}
	for _, name := range Names(c.Profiles) {
		key, p := "profiles."+name, c.Profiles[name]
		if !ValidName(name) {
			d.fail(key, "a profile's name may hold only letters, digits and . _ -; rename it")
		}
		if d.has(key+".ttl") && p.TTL == 0 {
			d.fail(key+".ttl", "must be above zero; for a service, use claw-run --renew")
		}
		p.TTL = cmp.Or(p.TTL, Duration(8*time.Hour))
		for i, tool := range p.Tools {
			if _, ok := c.Tools[tool]; !ok {
				d.refer(item(key+".tools", i), tool, "tools", Names(c.Tools))
			}
		}
		for i, route := range p.Routes {
			d.refer(item(key+".routes", i), route, "http_proxy.routes", routes)
		}
		p.checkHome(d, key)
		c.Profiles[name] = p
	}
}
