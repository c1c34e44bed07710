package setup

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"clawagent/agent/config"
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

func planConfig(o Options, presets []preset, agents []hosts.Host) (*plan, error) {
	p, err := readPlan(o.Config)
	if err != nil {
		return nil, err
	}
	profiles := p.profiles()

	has := p.from.Profiles[o.Profile]
	implied := p.from.Profiles[config.DefaultProfile]
	if o.Egress != "" {
		if has, err = p.closeEgress(o); err != nil {
			return nil, err
		}
		if o.Profile == config.DefaultProfile {
			implied.Egress = registries
		}
	}
	for _, preset := range presets {
		preset.adapt(o.Profile, slices.Contains(has.Egress, "*"))
		if err := p.add(preset); err != nil {
			return nil, err
		}
	}
	var wants []*yaml.Node
	if profiles == nil {
		wants = append(wants, spellOut(implied))
	}
	if has.Home == "" {
		wants = append(wants, privateHome(o.Profile, has))
	}
	wants = append(wants, receiptKeys(o.Profile, has), p.askOnTerminal())
	if o.Egress != "" {
		wants = append(wants, listedHosts(o.Profile, o.Egress, has))
	}
	for _, host := range agents {
		_, exists := p.from.Profiles[o.Profile]
		narrowed := exists && !slices.Contains(has.Egress, "*")
		if slices.Contains(host.Egress, "*") && (narrowed || o.Egress != "") {
			host.Egress = withoutAny(host.Egress)
			p.notes = append(p.notes,
				"  your egress is left narrow; add the hosts of "+host.Title+"'s model and channels to it")
		}
		wants = append(wants, hostProfile(o.Profile, has, host))
	}
	for _, want := range wants {
		if err := p.merge(want); err != nil {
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
	if p.to, err = config.Parse(p.path, []byte(p.text)); err != nil {
		return nil, fmt.Errorf("with the additions it would not load:\n%w", err)
	}
	return p, nil
}

func (p *plan) add(preset preset) error {
	before := len(p.kept)
	if err := p.merge(preset.config); err != nil {
		return err
	}
	for _, note := range preset.Notes {
		p.notes = append(p.notes, "  "+note)
	}
	if _, ok := p.from.Tools[preset.name]; ok && preset.name == "aws" {
		p.notes = append(p.notes, "  tools.aws still holds your real key; remove it, and aws from the profile's tools")
	}
	_, routes := lookUp(preset.config, "http_proxy")
	switch kept := p.kept[before:]; {
	case routes != nil && !p.from.HTTPProxy.Enabled && len(p.from.HTTPProxy.Routes) > 0,
		slices.Contains(kept, "http_proxy.enabled"):
		return errors.New("the preset's rules need routes, and yours are turned off; set http_proxy.enabled to true")
	case preset.Exact && len(kept) > 0:
		return fmt.Errorf("%s would not hold with %s set otherwise; remove that, and run this again",
			preset.name, strings.Join(kept, ", "))
	}
	return nil
}

// spellOut writes down what a config with no profiles grants, which adding one would take away.
func spellOut(implied config.Profile) *yaml.Node {
	n := profile(config.DefaultProfile,
		map[string][]string{"tools": implied.Tools, "routes": implied.Routes, "egress": implied.Egress})
	key, list := lookUp(n.Content[1].Content[1], "egress")
	if len(list.Content) > 1 {
		list.Style = 0
	}
	key.HeadComment = "Hosts that the agent reaches with no credential. '*' is any public one."
	return n
}

// hostProfile grants what a host needs and the profile lacks.
func hostProfile(name string, has config.Profile, host hosts.Host) *yaml.Node {
	lists := map[string][]string{}
	if !slices.Contains(has.Egress, "*") {
		lists["egress"] = host.Egress
	}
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
	text := func(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s} }
	mapping := func(content ...*yaml.Node) *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Content: content} }
	keys := mapping()
	for _, key := range config.Names(lists) {
		list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, value := range lists[key] {
			list.Content = append(list.Content, text(value))
		}
		if len(list.Content) > 0 {
			keys.Content = append(keys.Content, text(key), list)
		}
	}
	return mapping(text("profiles"), mapping(text(name), keys))
}

// askOnTerminal makes claw-run's terminal a place to answer, unless the config says either way.
func (p *plan) askOnTerminal() *yaml.Node {
	root, _ := parse(p.text)
	if _, approvals := lookUp(root, "approvals"); approvals != nil {
		if _, set := lookUp(approvals, "terminal"); set != nil {
			return &yaml.Node{Kind: yaml.MappingNode}
		}
	}
	want, _ := parse("approvals:\n  # Ctrl-] on claw-run's terminal opens a request that waits for you.\n  terminal: true\n")
	return want
}

// receiptKeys turns on snapshots and holding, where a profile says nothing of them.
func receiptKeys(name string, has config.Profile) *yaml.Node {
	n := profile(name, nil)
	keys := n.Content[1].Content[1]
	turnOn := func(key, comment string) {
		keys.Content = append(keys.Content,
			&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key, HeadComment: comment},
			&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true"})
	}
	if has.Snapshot == nil {
		turnOn("snapshot", "Record the workspace at each launch, for `clawagent diff` and `clawagent undo`.")
	}
	if has.Hold == nil {
		turnOn("hold", "Hooks and settings that git would run outside wait for `clawagent accept`.")
	}
	return n
}
