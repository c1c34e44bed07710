package receipt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
	"clawagent/internal/printable"
	"clawagent/proto"

	"go.yaml.in/yaml/v3"
)

// A right is one entry of a profile.
type right struct {
	key   string
	name  string // under env, the variable
	value string // as YAML
}

// A suggestion gathers what some sessions used.
type suggestion struct {
	rights   map[right]bool  // true if a session that was never tainted used it
	settings map[string]bool // those that are not the default; true if every session had it
	refused  map[string]bool // as rights
}

// Suggest returns, as YAML, the least profile that covers what some sessions did, or the latest.
func (store *Store) Suggest(c *config.Config, sessions []string) (string, error) {
	if len(sessions) == 0 {
		sessions = []string{""}
	}
	s := &suggestion{rights: map[right]bool{}, settings: map[string]bool{}, refused: map[string]bool{}}
	var ids []string
	for _, session := range sessions {
		r, err := store.find(session)
		if err != nil {
			return "", err
		}
		ids = append(ids, r.ID)
		s.add(c.ForProfile(r.Profile), r)
	}
	return "# The least that covers " + strings.Join(ids, ", ") + ".\n" + s.profile() + s.refusals(), nil
}

func (s *suggestion) add(c *config.Config, r *Receipt) {
	clean := !r.Acts.Tainted
	p := c.Profiles[cmp.Or(r.Profile, config.DefaultProfile)]
	for use := range r.Acts.Uses {
		for _, needed := range rightsFor(c, p, use) {
			needed = byPreset(p, needed)
			s.rights[needed] = s.rights[needed] || clean
		}
	}
	for _, missing := range r.Acts.Missing.names() {
		s.refused["for want of "+missing] = s.refused["for want of "+missing] || clean
	}
	for _, what := range r.Acts.Refused.names() {
		s.refused[what] = s.refused[what] || clean
	}
	s.keep(p)
}

// byPreset returns the preset that gives a right, since its tools, routes and credentials come only with it.
func byPreset(p config.Profile, r right) right {
	for _, preset := range p.Presets {
		given := map[string][]string{"tools": preset.Gives.Tools, "routes": preset.Gives.Routes, "env": preset.Credentials}
		if slices.ContainsFunc(given[r.key], func(name string) bool { return scalar(name) == r.value }) {
			return right{key: "presets", value: preset.YAML()}
		}
	}
	return r
}

// keep carries over the keys that no record could show the use of.
func (s *suggestion) keep(p config.Profile) {
	lists := map[string][]string{
		"inherit": p.Inherit,
		"read":    config.Strings(p.Read),
		"write":   config.Strings(p.Write),
		"hide":    config.Strings(p.Hide),
	}
	for key, values := range lists {
		for _, value := range values {
			s.rights[right{key: key, value: scalar(value)}] = true
		}
	}
	for name, value := range p.Vars {
		s.rights[right{key: "vars", name: name, value: scalar(value)}] = true
	}
	for setting, holds := range map[string]bool{
		"home: shared":    p.Home == proto.HomeShared,
		"inherit: []":     len(p.Inherit) == 0,
		"snapshot: false": !config.On(p.Snapshot, true),
		"hold: false":     !config.On(p.Hold, true),
	} {
		before, seen := s.settings[setting]
		s.settings[setting] = holds && (before || !seen)
	}
}

func rightsFor(c *config.Config, p config.Profile, use Use) []right {
	one := func(key, value string) []right { return []right{{key: key, value: scalar(value)}} }
	switch {
	case use.Kind == audit.Session:
		key, folder, _ := strings.Cut(use.Name, " ")
		return one(key, folder)
	case use.Kind == audit.Exec:
		return one("tools", use.Name)
	case use.Kind == audit.HTTP:
		return hostRights(c, p, use)
	case use.Kind == audit.SSH:
		return sshRights(p, use)
	case use.Tool != "": // a tool brings its own ports and databases
		return nil
	case use.Kind == audit.DB:
		return one("databases", use.Name)
	}
	var inside, outside int
	var target string
	if _, err := fmt.Sscanf(use.Name, "port %d inside to %s", &inside, &target); err == nil {
		if target == fmt.Sprint("127.0.0.1:", inside) {
			return []right{{key: "ports", value: fmt.Sprint(inside)}}
		}
		return one("ports", fmt.Sprint(inside, ":", target))
	}
	if _, err := fmt.Sscanf(use.Name, "published 127.0.0.1:%d to port %d", &outside, &inside); err != nil {
		return nil
	}
	if inside == outside {
		return []right{{key: "publish", value: fmt.Sprint(inside)}}
	}
	return one("publish", fmt.Sprint(outside, ":", inside))
}

func hostRights(c *config.Config, p config.Profile, use Use) (rights []right) {
	credentials := strings.Fields(use.Credentials)
	to, err := rule.ParseEndpoint(use.Name, rule.HTTPSPort)
	if err != nil {
		return nil
	}
	route := c.HTTPProxy.Route(to)
	held := c.Tools[use.Tool].Credentials
	for name, credential := range p.Env {
		if use.Tool == "" && slices.Contains(credentials, credential) {
			held = append(held, credential)
			rights = append(rights, right{key: "env", name: name, value: scalar(credential)})
		}
	}
	injected := slices.ContainsFunc(credentials, func(name string) bool { return !slices.Contains(held, name) })
	bySSH := slices.ContainsFunc(p.SSH, func(key config.SSHKey) bool { return reaches(key, to) })
	switch {
	case route != nil && (injected || slices.Contains(p.Routes, route.Host)):
		rights = append(rights, right{key: "routes", value: scalar(route.Host)})
	case len(credentials) == 0 && !bySSH: // a placeholder brings its hosts with it, and a key its own
		rights = append(rights, right{key: "egress", value: scalar(use.Name)})
	}
	return rights
}

func reaches(key config.SSHKey, to rule.Endpoint) bool {
	return slices.ContainsFunc(key.Hosts, func(h config.SSHHost) bool { return h.Address == to.String() })
}

// sshRights keeps the entries of the keys that signed as they are, since their limits are no rights to drop.
func sshRights(p config.Profile, use Use) (rights []right) {
	for _, key := range p.SSH {
		if key.Key != use.Credentials && (use.Credentials != "" || !strings.HasPrefix(key.Key, "SHA256:")) {
			continue
		}
		fields := []string{"key: " + scalar(key.Key)}
		if key.Hosts != nil {
			var hosts []string
			for _, h := range key.Hosts {
				hosts = append(hosts, scalar(strings.TrimPrefix(h.User+"@"+h.Address, "@")))
			}
			fields = append(fields, "hosts: ["+strings.Join(hosts, ", ")+"]")
		}
		fields = append(fields, fmt.Sprintf("sign_commits: %t, ask: %t, when_tainted: %s",
			key.SignCommits, key.Ask, key.WhenTainted))
		rights = append(rights, right{key: "ssh", value: "{" + strings.Join(fields, ", ") + "}"})
	}
	return rights
}

func scalar(value string) string {
	text, _ := yaml.Marshal(&yaml.Node{Kind: yaml.ScalarNode, Style: yaml.SingleQuotedStyle, Value: printable.Text(value)})
	return strings.TrimSpace(string(text))
}

const taintMark = "  # only a tainted session did this"

func (s *suggestion) profile() string {
	var lines []string
	for _, setting := range config.Names(s.settings) {
		if s.settings[setting] {
			lines = append(lines, "    "+setting)
		}
	}
	var last right
	for _, r := range slices.SortedFunc(maps.Keys(s.rights), compareRights) {
		if r.key != last.key {
			lines = append(lines, "    "+r.key+":")
		} else if r.name != "" && r.name == last.name {
			continue
		}
		last = r
		line := "      - " + r.value
		if r.name != "" {
			line = "      " + r.name + ": " + r.value
		}
		if !s.rights[r] {
			line += taintMark
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return "profiles:\n  suggested: {}\n"
	}
	return "profiles:\n  suggested:\n" + strings.Join(lines, "\n") + "\n"
}

func compareRights(a, b right) int {
	return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.name, b.name), cmp.Compare(a.value, b.value))
}

func (s *suggestion) refusals() string {
	if len(s.refused) == 0 {
		return ""
	}
	text := "\n# Refused, and not suggested:\n"
	for _, what := range config.Names(s.refused) {
		text += "#   " + printable.Text(what)
		if !s.refused[what] {
			text += taintMark
		}
		text += "\n"
	}
	return text
}
