package setup

import (
	"cmp"
	"fmt"
	"slices"

	"clawagent/internal/atomicfile"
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
		if err := p.spellOut(); err != nil {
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
	if err := p.load(); err != nil {
		return err
	}
	return p.save(say)
}

// SpellOutTool writes the program of a preset's tool into the config at path, so that it can be pinned there.
func SpellOutTool(path, tool string) error {
	p, err := readPlan(path)
	if err != nil {
		return err
	}
	if _, own := lookUpPath(p.text, "tools", tool); own != nil {
		return nil
	}
	binary := mapping(scalar("binary"), scalar(string(p.from.Tools[tool].Binary)))
	if err := cmp.Or(p.merge(mapping(scalar("tools"), mapping(scalar(tool), binary))), p.load()); err != nil {
		return err
	}
	return atomicfile.Write(p.path, []byte(p.text))
}
