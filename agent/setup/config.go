package setup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
	"clawagent/agent/setup/hosts"
	"clawagent/internal/userdir"
)

const header = "# clawagent's config. Saving it is enough; `clawagent doctor` tests it.\n"

// A plan is the config as it will be.
type plan struct {
	draft
	path     string
	from, to *config.Config
	original string
	notes    []string // what else the user is to be told
}

// readPlan returns a plan that changes nothing yet.
func readPlan(flag string) (_ *plan, err error) {
	source, named := config.Find(flag)
	p := &plan{path: source, draft: draft{text: header}}
	if !named {
		p.path = config.Dir() + "/config.yaml" // it will hide claw-wrap's, and so starts as a copy
	}
	if _, err := os.Stat(source); !errors.Is(err, os.ErrNotExist) {
		if _, err := config.Load(source); err != nil {
			return nil, err
		}
		text, err := os.ReadFile(source)
		if err != nil {
			return nil, err
		}
		p.text = string(text)
		if source == p.path {
			p.original = p.text
		}
	}
	p.from, err = config.Parse(source, []byte(p.text))
	return p, err
}

// profiles returns the text's profiles, or nil if it has only the implied one.
func (p *plan) profiles() *yaml.Node {
	root, _ := parse(p.text)
	_, profiles := lookUp(root, "profiles")
	return profiles
}

// load reads the text as it is now.
func (p *plan) load() (err error) {
	if p.to, err = config.Parse(p.path, []byte(p.text)); err != nil {
		return fmt.Errorf("with the additions it would not load:\n%w", err)
	}
	return nil
}

func planConfig(o Options, presets []preset, agents []hosts.Host) (*plan, error) {
	p, err := readPlan(o.Config)
	if err != nil {
		return nil, err
	}
	if err := p.offerMoves(o.Move); err != nil {
		return nil, err
	}
	has, written := p.from.Profiles[o.Profile]
	if p.profiles() == nil {
		written = false
		if o.Profile == config.DefaultProfile {
			if len(has.Tools)+len(p.from.OwnRoutes()) > 0 {
				err = p.merge(p.ownRights())
			}
		} else {
			err = p.spellOut()
		}
	}
	if err := cmp.Or(err, p.load()); err != nil {
		return nil, err
	}
	for _, preset := range presets {
		if err := p.addPreset(preset, o.Profile); err != nil {
			return nil, err
		}
	}
	if !written {
		o.Egress = cmp.Or(o.Egress, rule.Ask.String())
	}
	if err := p.listHosts(o, has, agents); err != nil {
		return nil, err
	}
	for _, host := range agents {
		if err := p.merge(hostProfile(o.Profile, has, host)); err != nil {
			return nil, err
		}
	}
	if err := p.moveOver(o, has); err != nil {
		return nil, err
	}
	if o.Database != nil {
		if err := p.addDatabase(o.Database, o.Profile); err != nil {
			return nil, err
		}
	}
	return p, p.load()
}

// add is merge for a piece of config that may have routes. It never turns on those that the user has off.
func (p *plan) add(want *yaml.Node) error {
	_, enabled := lookUpPath(p.text, "http_proxy", "enabled")
	_, routes := lookUpPath(p.text, "http_proxy", "routes")
	var on bool
	if enabled != nil {
		_ = enabled.Decode(&on)
	}
	if _, proxy := lookUp(want, "http_proxy"); proxy != nil && !on && (enabled != nil || routes != nil) {
		if _, needed := lookUp(proxy, "routes"); needed != nil {
			return errors.New("this needs a route, and yours are turned off; set http_proxy.enabled to true")
		}
	}
	return p.merge(want)
}

// ownRights writes down the tools and routes that a config with no profiles grants, which adding one would take away.
func (p *plan) ownRights() *yaml.Node {
	return profile(config.DefaultProfile, map[string][]string{"tools": config.Names(p.from.Tools), "routes": p.from.OwnRoutes()})
}

// spellOut writes down all that a config with no profiles grants.
func (p *plan) spellOut() error {
	return cmp.Or(
		p.merge(profile(config.DefaultProfile, map[string][]string{"presets": config.ImpliedPresets})),
		p.merge(p.ownRights()),
		p.merge(underProfile(config.DefaultProfile, scalar("unlisted_hosts"), scalar(rule.Ask.String()))))
}

// hostProfile grants the folders that a host needs and the profile lacks.
func hostProfile(name string, has config.Profile, host hosts.Host) *yaml.Node {
	lists := map[string][]string{}
	if hasOwnFolder(has, host) {
		return profile(name, lists)
	}
	for key, paths := range map[string][]string{"read": host.Read(), "write": host.Write()} {
		for _, path := range paths {
			if !slices.Contains(has.Write, config.Path(path)) &&
				(key == "write" || !slices.Contains(has.Read, config.Path(path))) {
				lists[key] = append(lists[key], userdir.Abbreviate(path))
			}
		}
	}
	return profile(name, lists)
}

// profile builds a config that gives one profile some lists.
func profile(name string, lists map[string][]string) *yaml.Node {
	var keys []*yaml.Node
	for _, key := range config.Names(lists) {
		list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, value := range lists[key] {
			list.Content = append(list.Content, scalar(value))
		}
		if len(list.Content) > 0 {
			keys = append(keys, scalar(key), list)
		}
	}
	return underProfile(name, keys...)
}

func underProfile(name string, keys ...*yaml.Node) *yaml.Node {
	return mapping(scalar("profiles"), mapping(scalar(name), mapping(keys...)))
}

func scalar(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s} }

func mapping(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: content}
}

// lookUpPath returns a config's root, and the value under some keys or nil.
func lookUpPath(text string, keys ...string) (root, value *yaml.Node) {
	root, _ = parse(text)
	value = root
	for _, key := range keys {
		if _, value = lookUp(value, key); value == nil {
			break
		}
	}
	return root, value
}
