package setup

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/config/presets"
	"clawagent/agent/policy/rule"

	"go.yaml.in/yaml/v3"
)

// offerMoves shows how the user has changed the routes that init once copied from presets. If they agree,
// each route keeps only their changes, and the profiles that use it name the preset.
func (p *plan) offerMoves(agree func(difference []string) bool) error {
	if len(p.from.Changed) == 0 || agree == nil {
		return nil
	}
	var difference []string
	for _, route := range p.from.Changed {
		difference = append(difference, fmt.Sprintf(
			"the route %s is a copy of the preset %s, which gets no corrections, with these changes:", route.Host, route.Preset))
		for _, text := range route.Added {
			difference = append(difference, "  + "+text+"   (a move keeps this)")
		}
		for _, text := range route.Removed {
			difference = append(difference, "  - "+text+"   (after a move the preset decides)")
		}
		difference = append(difference, "  a move adds the preset to the profiles: "+strings.Join(p.users(route), ", "))
	}
	if !agree(difference) {
		return nil
	}
	if p.profiles() == nil {
		if err := p.spellOut(); err != nil {
			return err
		}
	}
	var document yaml.Node
	_ = yaml.Unmarshal([]byte(p.text), &document)
	root := document.Content[0]
	_, proxy := lookUp(root, "http_proxy")
	_, routes := lookUp(proxy, "routes")
	for _, route := range p.from.Changed {
		if routes.Kind != yaml.SequenceNode || usesAnchors(root, routes.Content[route.Index]) {
			return fmt.Errorf("the route %s cannot be changed safely, because of an anchor; "+
				"cut it down to your changes, and list the preset %s", route.Host, route.Preset)
		}
		n := routes.Content[route.Index]
		n.HeadComment = strings.Join(append(strip(n, "", route.Kept), n.HeadComment), "\n")
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return err
	}
	p.text = text.String()
	for _, route := range p.from.Changed {
		for _, name := range p.users(route) {
			if err := p.list(name, scalar(route.Preset)); err != nil {
				return err
			}
		}
		p.notes = append(p.notes, "  moved the route "+route.Host+" to the preset "+route.Preset)
	}
	return nil
}

// users lists the profiles for which a route's rules hold: those that list it, or bring a credential to its host.
func (p *plan) users(route config.ChangedRoute) []string {
	host, _ := rule.ParseHostPattern(route.Host, rule.HTTPSPort)
	return slices.DeleteFunc(config.Names(p.from.Profiles), func(name string) bool {
		profile := p.from.Profiles[name]
		held := slices.Collect(maps.Values(profile.Env))
		for _, tool := range profile.Tools {
			held = append(held, p.from.Tools[tool].Credentials...)
		}
		brings := slices.ContainsFunc(held, func(credential string) bool {
			return rule.ParseHosts(p.from.Credentials[credential].Hosts).Covers(host)
		})
		return !brings && !slices.Contains(profile.Routes, route.Host) || route.Profiles != nil && !slices.Contains(route.Profiles, name)
	})
}

func usesAnchors(root, n *yaml.Node) bool {
	return n.Kind == yaml.AliasNode || shared(root, n) ||
		slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return usesAnchors(root, child) })
}

// strip takes some rules out of a mapping, and the keys that are left empty. It returns the user's comments on them.
func strip(n *yaml.Node, prefix string, rules []string) (comments []string) {
	keepComments := func(nodes ...*yaml.Node) {
		for _, gone := range nodes {
			for line := range strings.Lines(gone.HeadComment + "\n" + gone.LineComment + "\n" + gone.FootComment) {
				if line = strings.TrimSpace(line); !strings.Contains(presets.Earlier, line+"\n") {
					comments = append(comments, line)
				}
			}
		}
	}
	var left []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := prefix+pair[0].Value, pair[1]
		isOld := func(item *yaml.Node) bool { return slices.Contains(rules, key+": "+item.Value) }
		had := len(value.Content)
		if value.Kind == yaml.MappingNode {
			comments = append(comments, strip(value, key+".", rules)...)
		}
		value.Content = slices.DeleteFunc(value.Content, func(item *yaml.Node) bool {
			if value.Kind != yaml.SequenceNode || !isOld(item) {
				return false
			}
			keepComments(item)
			return true
		})
		if isOld(value) || had > 0 && len(value.Content) == 0 {
			keepComments(pair...)
		} else {
			left = append(left, pair...)
		}
	}
	n.Content = left
	return comments
}
