package setup

import (
	"fmt"
	"slices"

	"clawagent/agent/config"
)

// Save adds entries to a profile's lists, by key, in the config at path. Like Init it only inserts text.
func Save(path, name string, lists map[string][]string, say Say) error {
	p, err := readPlan(path)
	if err != nil {
		return err
	}
	has, exists := p.from.Profiles[name]
	if !exists {
		return fmt.Errorf("%s no longer has the profile %s", path, name)
	}
	if p.profiles() == nil {
		if err := p.merge(spellOut(has)); err != nil {
			return err
		}
	}
	// What it has by extends need not be written again.
	listed := map[string][]string{
		"egress": has.Egress, "routes": has.Routes, "tools": has.Tools, "ports": has.Ports, "publish": has.Publish,
	}
	lacks := map[string][]string{}
	for key, list := range lists {
		lacks[key] = slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(listed[key], s) })
	}
	if err := p.merge(profile(name, lacks)); err != nil {
		return err
	}
	if p.to, err = config.Parse(p.path, []byte(p.text)); err != nil {
		return fmt.Errorf("with the additions it would not load:\n%w", err)
	}
	return p.save(say)
}
