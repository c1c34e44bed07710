package setup

import (
	"fmt"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/setup/hosts"
	"clawagent/internal/userdir"
	"clawagent/proto"

	"go.yaml.in/yaml/v3"
)

// hasOwnFolder reports whether a host will have a folder of its own in a profile, once init has added to it.
func hasOwnFolder(has config.Profile, host hosts.Host) bool {
	return host.HasOwnFolder() && has.Home != proto.HomeShared
}

// moveOver takes the user's own folders of the hosts out of a profile, where an older init put them.
func (p *plan) moveOver(o Options, has config.Profile) error {
	name := o.Profile
	for _, hostName := range hosts.Names() {
		host, _ := hosts.Find(hostName)
		_, home := lookUpPath(p.text, "profiles", name, "home")
		older := home == nil && host.Installed()
		if !hasOwnFolder(has, host) || !older && !slices.Contains(o.Agents, hostName) {
			continue
		}
		moved, err := p.remove(name, "write", host.Dir())
		if err != nil {
			return err
		}
		if !moved {
			continue
		}
		for _, target := range host.Read() {
			if _, err := p.remove(name, "read", target); err != nil {
				return err
			}
		}
		dir := userdir.Abbreviate(host.Dir())
		p.notes = append(p.notes,
			fmt.Sprintf("moved %s to a folder of its own in the profile %s, and took %s out of its write",
				host.Title, name, dir),
			"  your settings are copied there at each launch; your login and old conversations are not, so sign in once more",
			fmt.Sprintf("  earlier sessions could change %s, which %s loads outside too; look over its hooks and skills",
				dir, host.Title))
	}
	return nil
}

// remove takes a path out of one of a profile's lists, and reports whether it was there.
func (d *draft) remove(profile, key, path string) (bool, error) {
	root, err := parse(d.text)
	if err != nil {
		return false, err
	}
	list := root
	var under *yaml.Node
	for _, name := range []string{"profiles", profile, key} {
		if under, list = lookUp(list, name); list == nil {
			return false, nil
		}
	}
	i := slices.IndexFunc(list.Content, func(item *yaml.Node) bool {
		return strings.TrimSuffix(userdir.Expand(strings.Replace(item.Value, "$HOME", "~", 1)), "/") == path
	})
	if i < 0 {
		return false, nil
	}
	if under != nil && !shared(root, list) {
		edits := withoutItem(d.text, under, list, i)
		list.Content = slices.Delete(list.Content, i, i+1)
		for _, edited := range edits {
			if after, err := parse(edited); err == nil && same(after, root) {
				d.text = edited
				return true, nil
			}
		}
	}
	return false, fmt.Errorf("profiles.%s.%s cannot be changed safely, because of an anchor or its layout; take %s out of it",
		profile, key, userdir.Abbreviate(path))
}

// withoutItem returns the texts that may be the right one. The caller must check each.
func withoutItem(text string, key, list *yaml.Node, i int) []string {
	lines := strings.SplitAfter(text, "\n")
	item := list.Content[i]
	if item.Line > len(lines) {
		return nil
	}
	if list.Style&yaml.FlowStyle == 0 {
		if len(list.Content) == 1 {
			lines[key.Line-1] = strings.Replace(lines[key.Line-1], ":", ": []", 1)
		}
		return []string{strings.Join(slices.Delete(lines, item.Line-1, item.Line), "")}
	}
	line := []rune(lines[item.Line-1])
	start := min(item.Column-1, len(line))
	before := strings.Join(lines[:item.Line-1], "") + string(line[:start])
	after := strings.TrimLeft(text[len(before):], `'"`)
	after = strings.TrimLeft(strings.TrimPrefix(after, item.Value), `'" `)
	if rest, more := strings.CutPrefix(after, ","); more {
		return []string{before + strings.TrimLeft(rest, " ")}
	}
	return []string{strings.TrimRight(before, ", ") + after, before + after}
}
