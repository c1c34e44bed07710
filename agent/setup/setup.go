// Package setup is `clawagent init`: it writes the config, hooks and units.
package setup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/setup/hosts"
	"clawagent/internal/atomicfile"
	"clawagent/internal/printable"
	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/launcher"
)

// Options are init's.
type Options struct {
	Config       string
	Profile      string
	Tools        []string // presets
	Agents       []string
	AllowOutside bool
	NoSystemd    bool
	Egress       string // "ask", "deny" or "any", for hosts that are not listed; "" leaves a written profile as it is
	// Move shows how the user has changed old copies of presets, and reports whether to move them to the presets.
	Move     func(difference []string) bool
	Database *Database // or nil
	EnvFile  *EnvFile  // or nil
}

// Say reports one thing that was done or is to be done.
type Say func(format string, args ...any)

func findHosts(names []string) (found []hosts.Host, err error) {
	for _, name := range names {
		host, err := hosts.Find(name)
		if err != nil {
			return nil, err
		}
		found = append(found, host)
	}
	return found, nil
}

// Init adds what is missing and keeps the rest. It returns the commands to run next.
func Init(o Options, say Say) (next []string, err error) {
	presets, err1 := findPresets(o.Tools)
	agents, err2 := findHosts(o.Agents)
	programs, err3 := launcher.ProgramDir()
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	if !config.ValidName(o.Profile) {
		return nil, fmt.Errorf("%q cannot name a profile; use letters, digits and . _ -", o.Profile)
	}
	p, err := planConfig(o, presets, agents)
	if err != nil {
		return nil, fmt.Errorf("the config is left as it is: %w", err)
	}
	p.bind()
	if err := o.EnvFile.addTo(p, o.Profile); err != nil {
		return nil, err
	}
	if err := o.Database.storePassword(); err != nil {
		return nil, err
	}

	for _, host := range agents {
		if err := installHooks(host, programs, o, say); err != nil {
			return nil, err
		}
	}
	if err := writeFiles(presets); err != nil {
		return nil, err
	}
	if err := p.save(say); err != nil {
		return nil, err
	}
	if !o.NoSystemd {
		startOnDemand(programs, p.to, say)
	}
	if o.Config != "" {
		next = []string{"export CLAWAGENT_CONFIG=" + printable.Command(p.path)}
	}
	return slices.Concat(next, p.secretSteps(o.Profile, presets), runSteps(o, agents)), nil
}

func writeFiles(presets []preset) error {
	for _, preset := range presets {
		for path, content := range preset.Files {
			if err := atomicfile.Write(userdir.Expand(path), []byte(content)); err != nil {
				return fmt.Errorf("cannot write %s: %w", path, err)
			}
		}
	}
	return nil
}

func installHooks(host hosts.Host, programs string, o Options, say Say) error {
	changed, err := host.Install(programs, hosts.Options{AllowOutside: o.AllowOutside})
	if err != nil {
		return err
	}
	for _, path := range changed {
		say("added the hooks to %s", userdir.Abbreviate(path))
	}
	if len(changed) == 0 {
		say("%s has the hooks already", host.Title)
	}
	if !o.AllowOutside {
		say(
			"  outside claw-run, %s's tool calls are now refused; --allow-outside lets them pass, and --undo removes the hooks",
			host.Title)
	}
	if host.Preset != "" && !slices.Contains(o.Tools, host.Preset) {
		say("  if it uses an API key and not a login, add --tool %s", host.Preset)
	}
	if host.Ports != "" {
		say("  %s", host.Ports)
	}
	if host.Note != "" {
		say("  %s", host.Note)
	}
	return nil
}

func (p *plan) save(say Say) error {
	if p.text != p.original {
		if err := atomicfile.Write(p.path, []byte(p.text)); err != nil {
			return fmt.Errorf("cannot write the config: %w", err)
		}
		// A running daemon would notice, but a rule should hold once init has returned.
		if client, err := proto.DialControl(); err == nil {
			_, _ = client.Call(proto.Reload{}, &proto.Reloaded{})
			_ = client.Close()
		}
	}
	switch {
	case p.text == p.original:
		say("%s needs no change", userdir.Abbreviate(p.path))
	case p.original != "":
		say("added to %s", userdir.Abbreviate(p.path))
	case p.from.Path != p.path:
		say("wrote %s, starting from %s, which is no longer read", userdir.Abbreviate(p.path), p.from.Path)
	default:
		say("wrote %s", userdir.Abbreviate(p.path))
	}
	for _, note := range p.notes {
		say("%s", note)
	}
	for _, key := range p.kept {
		say("  kept your %s, which is not as the preset has it", key)
	}
	for _, warning := range p.to.Warnings {
		say("  warning: %s", warning)
	}
	for _, name := range config.Names(p.to.Tools) {
		if _, err := os.Stat(string(p.to.Tools[name].Binary)); err != nil {
			say("  %s is not there: install %s, or correct tools.%[2]s.binary", p.to.Tools[name].Binary, name)
		}
	}
	return nil
}

// startOnDemand cannot fail, since claw-run starts the daemon where systemd does not.
func startOnDemand(programs string, c *config.Config, say Say) {
	m := FindManager()
	if m == nil {
		say("there is no systemd user manager, so claw-run will start the daemon")
	} else if changed, err := m.enable(programs, c); err != nil {
		say("could not enable %s, so claw-run will start the daemon: %v", socketUnit, err)
	} else if program := m.Program(); guard.Real(program) != programs+"/clawagent" {
		say("kept your own %s, which starts %s; correct it with `systemctl --user edit --full %[1]s`", serviceUnit, program)
	} else if changed {
		say("enabled %s", socketUnit)
	} else {
		say("%s is enabled already", socketUnit)
	}
}

// secretSteps returns the commands that store the secrets of some presets.
func (p *plan) secretSteps(profile string, presets []preset) (steps []string) {
	for _, preset := range presets {
		for _, entry := range p.to.Profiles[profile].Presets {
			if entry.Name != preset.Entry.Value {
				continue
			}
			for _, name := range entry.Credentials {
				for _, source := range []string{p.to.Credentials[name].KeyID, p.to.Credentials[name].Source} {
					stored, ok := strings.CutPrefix(source, "store:")
					if step := cmp.Or(preset.Secrets[stored], "clawagent secret set "+stored); ok && !slices.Contains(steps, step) {
						steps = append(steps, step)
					}
				}
			}
		}
	}
	return steps
}

func runSteps(o Options, agents []hosts.Host) (steps []string) {
	if len(agents) == 0 {
		agents = []hosts.Host{{Command: []string{"bash"}}}
	}
	for _, host := range agents {
		line := slices.Concat([]string{"claw-run"}, host.Flags)
		if o.Profile != config.DefaultProfile {
			line = append(line, "--profile", o.Profile)
		}
		steps = append(steps, printable.Command(slices.Concat(line, []string{"--"}, host.Command)...))
	}
	return steps
}

// Undo takes the hooks out of the hosts' settings.
func Undo(names []string, say Say) error {
	agents, err := findHosts(names)
	for _, host := range agents {
		changed, err := host.Uninstall()
		if err != nil {
			return err
		}
		if len(changed) == 0 {
			say("%s has no hooks of ours", host.Title)
		} else {
			say("removed the hooks from %s", strings.Join(changed, ", "))
		}
	}
	return err
}
