package setup

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"clawagent/agent/setup/presets"
	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"

	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/shell"
)

// A preset is a piece of config from package presets. These fields are under its key x-preset.
// Those in survey.go are templates, which are filled in with what is found on this machine.
type preset struct {
	Needs   []string          // the parts to add first
	Exact   bool              // it keeps its promise only if none of it is left out
	Secrets map[string]string // for each name in the store, the command that stores it
	Notes   []string          // for the user
	Files   map[string]string // what to write beside the config, by path; none holds a secret

	name   string
	config *yaml.Node
}

// findPresets returns the presets that are named as NAME or NAME=ARGUMENT, each after the parts that it needs.
func findPresets(names []string) (found []preset, err error) {
	for _, name := range names {
		name, argument, _ := strings.Cut(name, "=")
		if !slices.Contains(presets.Names(), name) {
			return nil, fmt.Errorf("%q is not a preset; choose from %s", name, strings.Join(presets.Names(), ", "))
		}
		values, err := survey(name, argument)
		if err != nil {
			return nil, fmt.Errorf("--tool %s: %w", name, err)
		}
		p := readPreset(name, values)
		for _, part := range p.Needs {
			found = append(found, readPreset("parts/"+part, nil))
		}
		found = append(found, p)
	}
	return found, nil
}

// readPreset checks nothing, since the files are built in and a test applies each.
func readPreset(name string, values values) preset {
	p := preset{name: name}
	form := template.New(name).Delims("<%", "%>").Option("missingkey=zero").Funcs(template.FuncMap{"quote": quote})
	var text strings.Builder
	_ = template.Must(form.Parse(presets.Read(name))).Execute(&text, values)
	p.config, _ = parse(text.String())
	_ = p.config.Content[1].Decode(&p)
	p.config.Content = p.config.Content[2:]
	return p
}

// quote joins texts into one YAML string, on one line.
func quote(texts ...string) string { return strconv.Quote(strings.Join(texts, "")) }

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
				if !strings.HasPrefix(path.Value, "${") {
					continue
				}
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
