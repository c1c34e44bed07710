// Package hosts puts clawagent's hooks into each agent host's own settings,
// checks them, and takes them out again.
package hosts

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/internal/userdir"
	"clawagent/proto"
)

// A Host is a program that runs an agent.
type Host struct {
	Name    string   // as in `claw-shim hook NAME`
	Title   string   // for people
	Hosts   string   // the preset for where it logs in and reaches its model, or "" if that may be anywhere
	Preset  string   // the credential preset for its model's API key, if one suits
	Flags   []string // what claw-run needs for it
	Command []string // how to start it under claw-run
	Note    string   // what its user must know before the first run, if anything
	Ports   string   // what its user must know of the ports that it listens on, if anything

	folder   string // of its settings and state, in the home folder
	variable string // names another folder
	files    []string
	sockets  []string // folders through which it would hand its work to a process outside the session
	settings settings
}

// settings is how one host is told about the hooks. Paths are those of Host.files.
type settings interface {
	add(e *edit, o Options) error
	remove(e *edit) error
	check(e *edit) (problems []string, err error)
}

var all = []Host{
	{
		Name: "claude", Title: "Claude Code", Preset: "anthropic", Command: []string{"claude"},
		Hosts:  "claude",
		folder: ".claude", variable: "CLAUDE_CONFIG_DIR", files: []string{"settings.json"}, settings: claudeHooks,
	},
	{
		Name: "codex", Title: "Codex", Preset: "openai",
		// Its own sandbox forbids the shims' socket unless it allows the network, which claw-run has cut already.
		Command: []string{"codex", "--no-daemon", "-c", "sandbox_workspace_write.network_access=true"},
		Hosts:   "codex",
		Note:    `to use an API key, choose "Sign in another way" at its first start; it finds the placeholder`,
		Ports:   "to sign in with a browser, run `claw-run --publish 1455 -- codex login`",
		folder:  ".codex", variable: "CODEX_HOME", files: []string{"hooks.json", codexConfig},
		sockets: []string{"app-server-control", "app-server-daemon"}, settings: codex{},
	},
	{
		Name: "openclaw", Title: "OpenClaw",
		Flags: []string{"--publish", "18789", "--renew"}, Command: []string{"openclaw", "gateway", "run"},
		Ports: "--publish 18789 lets your browser and `openclaw` commands reach the gateway; " +
			"give another session or a webhook agent's profile `ports: [18789]` to reach it too",
		folder: ".openclaw", variable: "OPENCLAW_STATE_DIR", files: []string{openclawConfig, pluginID}, settings: openclaw{},
	},
	{
		Name: "cursor", Title: "Cursor", Command: []string{"cursor-agent"},
		Hosts:  "cursor",
		folder: ".cursor", files: []string{"hooks.json"}, settings: cursorHooks,
	},
	{
		Name: "copilot", Title: "Copilot CLI", Command: []string{"copilot"},
		Hosts:  "copilot",
		folder: ".copilot", variable: "COPILOT_HOME", files: []string{"hooks/clawagent.json"}, settings: copilotHooks,
	},
	{
		Name: "gemini", Title: "Gemini CLI", Preset: "gemini", Command: []string{"gemini"},
		Hosts:  "gemini-cli",
		Note:   "to sign in with Google, start it once as `NO_BROWSER=true claw-run -- gemini` and paste the code",
		folder: ".gemini", variable: "GEMINI_CLI_HOME", files: []string{"settings.json"}, settings: geminiHooks,
	},
}

// Names lists the hosts.
func Names() (names []string) {
	for _, h := range all {
		names = append(names, h.Name)
	}
	return names
}

// Find returns a host by its name.
func Find(name string) (Host, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return Host{}, fmt.Errorf("%q is not a known agent host; choose one of %s", name, strings.Join(Names(), ", "))
	}
	return all[i], nil
}

// Dir is the folder of the host's settings and state.
func (h Host) Dir() string { return h.dirUnder(os.Getenv(h.variable)) }

func (h Host) usualDir() string { return filepath.Join(userdir.Home(), h.folder) }

// dirUnder returns the host's folder when its variable has a value.
func (h Host) dirUnder(value string) string {
	switch {
	case !filepath.IsAbs(value):
		return h.usualDir()
	case h.Name == "gemini": // its variable stands for the home folder
		return filepath.Join(value, h.folder)
	}
	return filepath.Clean(value)
}

// Write lists what a profile must have under write if the host has no folder of its own there.
// Without it the default sandbox shows the host an empty home, with no hooks in it.
func (h Host) Write() []string { return []string{h.Dir()} }

// Read lists what its profile must have under read: the targets of settings that are links.
func (h Host) Read() (paths []string) {
	dir, _ := filepath.EvalSymlinks(h.Dir())
	for _, name := range h.files {
		if target, err := filepath.EvalSymlinks(filepath.Join(dir, name)); err == nil &&
			!strings.HasPrefix(target, dir+"/") {
			paths = append(paths, target)
		}
	}
	return paths
}

// Options are the choices that Install writes down.
type Options struct {
	// AllowOutside lets the host's tool calls pass when it runs outside claw-run.
	AllowOutside bool

	shim string
}

// Install adds the hooks, which call the claw-shim in the folder programs, and
// returns the files that it changed. If one cannot be read, none is changed.
func (h Host) Install(programs string, o Options) (changed []string, err error) {
	if o.shim, err = filepath.Abs(programs + "/claw-shim"); err != nil {
		return nil, err
	}
	e := &edit{dir: h.Dir()}
	if err := h.settings.add(e, o); err != nil {
		return nil, err
	}
	return e.commit()
}

// Uninstall removes what Install added, and returns the files that it changed.
func (h Host) Uninstall() (changed []string, err error) {
	e := &edit{dir: h.Dir()}
	if err := h.settings.remove(e); err != nil {
		return nil, err
	}
	return e.commit()
}

// Installed reports whether the host's settings name claw-shim at all, in its folder or in the usual one.
func (h Host) Installed() bool { return h.installedIn(h.Dir()) || h.installedIn(h.usualDir()) }

func (h Host) installedIn(dir string) bool {
	text, _ := (&edit{dir: dir}).read(h.files[0])
	return strings.Contains(text, "claw-shim")
}

// Check returns what keeps the hooks from working or from failing closed, each with its cure.
// It is for a host that sessions run with the user's own folder, in the current folder.
func (h Host) Check() []string {
	problems := h.flaws()
	for _, name := range h.files {
		if path := filepath.Join(h.Dir(), name); isLink(path) {
			problems = append(problems, fmt.Sprintf(
				"%s is a link, so sessions get its folder read-only and %s cannot keep its state; link the whole folder instead",
				path, h.Title))
		}
	}
	return append(problems, h.Silenced(here())...)
}

// CheckOwn is Check for a host that has a folder of its own in the profile. What Enforce undoes is no problem there.
func (h Host) CheckOwn(home string) []string {
	if h.Name == "claude" || h.Name == "codex" {
		return h.flaws()
	}
	s := here()
	s.folder = filepath.Join(home, h.folder)
	return append(h.flaws(), h.Silenced(s)...)
}

func here() Sight {
	dir, _ := os.Getwd()
	return Sight{Dir: dir, Variables: proto.HostVariables()}
}

// flaws returns what is wrong with our own entries in the user's settings.
func (h Host) flaws() []string {
	problems, err := h.settings.check(&edit{dir: h.Dir()})
	if err != nil {
		return []string{err.Error()}
	}
	for i, problem := range problems {
		if !strings.Contains(problem, "; ") {
			problems[i] += "; run `clawagent init --agent " + h.Name + "`"
		}
	}
	return slices.Compact(problems)
}

// deadShim describes a hook's program that cannot be run.
func deadShim(file, shim string) []string {
	if info, err := os.Stat(shim); err == nil && filepath.IsAbs(shim) && info.Mode().IsRegular() &&
		info.Mode()&0o111 != 0 {
		return nil
	}
	return []string{
		fmt.Sprintf("%s: the hook runs %q, which is not the full path of a program", file, cmp.Or(shim, "nothing")),
	}
}
