package setup

import (
	"cmp"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/config/presets"
	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"

	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/shell"
)

// local has what a preset needs to be told of this machine. Each file is a template, which survey fills in.
//
//go:embed local
var local embed.FS

// A preset is what init writes for one: its entry in a profile's presets, and a piece of config from local.
// These fields are under that file's key x-preset.
type preset struct {
	Entry   yaml.Node         // if not the preset's name
	Secrets map[string]string // for a name in the store, a better command than `secret set` alone
	Notes   []string          // for the user
	Files   map[string]string // what to write beside the config, by path; none holds a secret

	name   string
	config *yaml.Node
}

// PresetNames lists what --tool takes. ssh has no rules, and so is only written out.
func PresetNames() []string { return slices.Sorted(slices.Values(append(presets.Names(), "ssh"))) }

// findPresets returns the presets that are named as NAME or NAME=ARGUMENT.
func findPresets(names []string) (found []preset, err error) {
	for _, name := range names {
		name, argument, _ := strings.Cut(name, "=")
		if !slices.Contains(PresetNames(), name) {
			return nil, fmt.Errorf("%q is not a preset; choose from %s", name, strings.Join(PresetNames(), ", "))
		}
		values, err := survey(name, argument)
		if err != nil {
			return nil, fmt.Errorf("--tool %s: %w", name, err)
		}
		found = append(found, readPreset(name, values))
	}
	return found, nil
}

// readPreset checks nothing, since the files are built in and a test applies each.
func readPreset(name string, values values) preset {
	p := preset{name: name, Entry: *scalar(name)}
	if slices.Contains([]string{"gh", "gh-readonly", "git", "github-pr"}, name) {
		name = "github"
	}
	text, _ := local.ReadFile("local/" + name + ".yaml")
	p.config, _ = parse(presets.Fill(cmp.Or(string(text), "x-preset: {}"), values))
	_ = p.config.Content[1].Decode(&p)
	p.config.Content = p.config.Content[2:]
	if dropped := values["Dropped"]; dropped != "" {
		p.Notes = append(p.Notes, "warning: these settings of yours are not carried over: "+dropped)
	}
	return p
}

// list adds entries to a profile's presets, unless it has them, perhaps with options or by extends.
func (p *plan) list(profileName string, entries ...*yaml.Node) error {
	for _, entry := range entries {
		if err := p.load(); err != nil {
			return err
		}
		if slices.ContainsFunc(p.to.Profiles[profileName].Presets, func(has config.Preset) bool { return has.Name == entry.Value }) &&
			p.profiles() != nil {
			continue
		}
		list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{entry}}
		if err := p.merge(underProfile(profileName, scalar("presets"), list)); err != nil {
			return err
		}
	}
	return p.load()
}

// addPreset names a preset in a profile, and writes what it must be told of this machine.
func (p *plan) addPreset(preset preset, profileName string) error {
	if preset.name != "ssh" {
		if err := p.list(profileName, &preset.Entry); err != nil {
			return err
		}
	}
	has := p.to.Profiles[profileName]
	if _, profiles := lookUp(preset.config, "profiles"); profiles != nil {
		profiles.Content[0].Value = profileName
		keepUnhidden(profiles.Content[1], has.Hide)
	}
	if err := p.add(preset.config); err != nil {
		return err
	}
	for _, note := range preset.Notes {
		p.notes = append(p.notes, "  "+note)
	}
	if _, ok := p.from.Tools["aws"]; ok && preset.name == "aws" {
		p.notes = append(p.notes, "  tools.aws still holds your real key; remove it, and aws from the profile's tools")
	}
	for _, entry := range has.Presets {
		if entry.Name == "gh-readonly" && slices.Contains([]string{"gh", "git", "github-pr"}, preset.name) ||
			entry.Name == "github-pr" && slices.Contains([]string{"gh", "git"}, preset.name) {
			p.notes = append(p.notes, "  the profile also has "+entry.Name+", whose stricter rules hold")
		}
		if entry.Name != preset.name {
			continue
		}
		for _, tool := range entry.Gives.Tools {
			if err := p.pointAtProgram(tool); err != nil {
				return err
			}
		}
	}
	return nil
}

// pointAtProgram says where a preset's tool is installed, if that is not the usual place.
func (p *plan) pointAtProgram(tool string) error {
	if _, own := lookUpPath(p.text, "tools", tool, "binary"); own != nil {
		p.notes = append(p.notes, "  kept your tools."+tool)
		return nil
	}
	program := findProgram(tool)
	if program == "" || guard.Real(program) == guard.Real(string(p.to.Tools[tool].Binary)) {
		return nil
	}
	binary := mapping(scalar("binary"), scalar(userdir.Abbreviate(program)))
	return p.merge(mapping(scalar("tools"), mapping(scalar(tool), binary)))
}

// keepUnhidden fills in the variables in the hide among a profile's keys, and takes out what is hidden already.
func keepUnhidden(keys *yaml.Node, hidden []config.Path) {
	key, hide := lookUp(keys, "hide")
	if hide == nil {
		return
	}
	hide.Content = slices.DeleteFunc(hide.Content, func(path *yaml.Node) bool {
		if strings.HasPrefix(path.Value, "${") {
			expanded, _ := shell.Expand(path.Value, nil)
			path.Value = userdir.Abbreviate(filepath.Clean(expanded))
			path.Style = 0
		}
		return slices.Contains(hidden, config.Path(userdir.Expand(path.Value)))
	})
	if i := slices.Index(keys.Content, key); len(hide.Content) == 0 {
		keys.Content = slices.Delete(keys.Content, i, i+2)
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
