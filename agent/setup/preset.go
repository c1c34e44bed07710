package setup

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/contrib"
	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"

	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/shell"
)

// A preset is a piece of config in contrib/presets. These fields are under its key x-preset.
type preset struct {
	Needs   []string          // the parts in contrib/presets/parts to add first
	Exact   bool              // it keeps its promise only if none of it is left out
	Secrets map[string]string // for each credential, the command that stores it

	name   string
	config *yaml.Node
}

// Presets lists the presets' names.
func Presets() (names []string) {
	for _, file := range contrib.List("presets/*.yaml") {
		names = append(names, strings.TrimSuffix(filepath.Base(file), ".yaml"))
	}
	slices.Sort(names)
	return names
}

// findPresets returns the named presets, each after the parts that it needs.
func findPresets(names []string) (found []preset, err error) {
	for _, name := range names {
		if !slices.Contains(Presets(), name) {
			return nil, fmt.Errorf("%q is not a preset; choose from %s", name, strings.Join(Presets(), ", "))
		}
		p := readPreset(name)
		for _, part := range p.Needs {
			found = append(found, readPreset("parts/"+part))
		}
		found = append(found, p)
	}
	return found, nil
}

// readPreset checks nothing, since the files are built in and a test applies each.
func readPreset(name string) preset {
	p := preset{name: name}
	p.config, _ = parse(contrib.Read("presets/" + name + ".yaml"))
	_ = p.config.Content[1].Decode(&p)
	p.config.Content = p.config.Content[2:]
	return p
}

// adapt points the preset at a profile, and at the programs and files of this machine.
func (p preset) adapt(profile string, anyEgress bool) {
	if _, profiles := lookUp(p.config, "profiles"); profiles != nil {
		name := profiles.Content[0]
		keys := profiles.Content[1]
		name.Value = profile
		if egress, _ := lookUp(keys, "egress"); egress != nil && anyEgress {
			i := slices.Index(keys.Content, egress)
			keys.Content = slices.Delete(keys.Content, i, i+2)
		}
		if _, hide := lookUp(keys, "hide"); hide != nil {
			for _, path := range hide.Content {
				expanded, _ := shell.Expand(path.Value, nil)
				path.Value = userdir.Abbreviate(filepath.Clean(expanded))
				path.Style = 0
			}
		}
	}
	if _, tools := lookUp(p.config, "tools"); tools != nil {
		for pair := range slices.Chunk(tools.Content, 2) {
			if _, binary := lookUp(pair[1], "binary"); findProgram(pair[0].Value) != "" {
				binary.Value = userdir.Abbreviate(findProgram(pair[0].Value))
			}
		}
	}
}

// findProgram searches PATH for the real program, past any link to our shim.
func findProgram(name string) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) &&
			filepath.Base(guard.Real(path)) != "claw-shim" {
			return path
		}
	}
	return ""
}
