package hosts

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/agent/setup/hosts/mirror"
	"clawagent/proto"
	"clawagent/sandbox/guard"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

// Enforce is for the moment when the host starts with a project's folder. It undoes whatever a session has
// saved there against the hooks, and returns how to start the host so that no project can turn them off.
func (h Host) Enforce(dir, programs string) (start proto.HostOptions, err error) {
	err = inHome(dir, func(home mirror.Home) error {
		start, err = h.enforce(home, programs)
		return err
	})
	return start, err
}

func (h Host) enforce(home mirror.Home, programs string) (start proto.HostOptions, err error) {
	f := belongingsOf[h.Name].hooks
	ours := map[string]mirror.Object{}
	for _, event := range f.events() {
		if ours[event], err = f.entry(event, Options{shim: programs + "/claw-shim"}); err != nil {
			return start, err
		}
		if h.Name == "copilot" { // its disabledHooks names a hook by a hash of its entry, so make that a new one
			ours[event]["env"] = mirror.Object{"CLAW_HOOK_ID": rand.Text()}
		}
	}
	var places map[string]int
	if err := home.Edit(filepath.Join(h.folder, f.name), func(o mirror.Object) { places = f.place(o, ours) }); err != nil {
		return start, err
	}
	switch h.Name {
	case "claude":
		start.Settings = claudeSettings(ours)
	case "codex":
		start.Args = codexFlags(ours, h.codexKeys(places))
		err = home.Edit(filepath.Join(h.folder, codexConfig), func(o mirror.Object) { h.trustIn(o, ours, places) })
	case "copilot":
		err = home.Edit(filepath.Join(h.folder, "settings.json"), f.switchOn)
	}
	return start, err
}

// place puts our entries in a hook file, each where it was or else last, and returns their positions.
func (f hookFile) place(file mirror.Object, ours map[string]mirror.Object) map[string]int {
	places := map[string]int{}
	hooks := mirror.Ensure(file, "hooks")
	for event, entry := range ours {
		list, _ := hooks[event].([]any)
		at := slices.IndexFunc(list, f.isOurEntry)
		list = slices.DeleteFunc(list, f.isOurEntry)
		if at < 0 {
			at = len(list)
		}
		hooks[event] = slices.Insert(list, at, any(entry))
		places[event] = at
	}
	if !f.grouped {
		file["version"] = 1
	}
	f.switchOn(file)
	return places
}

func (f hookFile) isOurEntry(entry any) bool { return f.allOurs(hujson.Value{Value: encode(entry, 0)}) }

// switchOn removes the settings that turn our hooks off.
func (f hookFile) switchOn(file mirror.Object) {
	for _, off := range f.switches {
		keys := strings.Split(off.key, ".")
		delete(mirror.At(file, keys[:len(keys)-1]...), keys[len(keys)-1])
	}
	config := mirror.At(file, "hooksConfig")
	if names, ok := config["disabled"].([]any); ok {
		config["disabled"] = slices.DeleteFunc(names, namesOurHook)
	}
}

func namesOurHook(name any) bool { return strings.Contains(fmt.Sprint(name), "claw-shim") }

// strip removes our entries from a hook file.
func (f hookFile) strip(file mirror.Object) {
	hooks := mirror.At(file, "hooks")
	for event := range hooks {
		if list, ok := hooks[event].([]any); ok {
			hooks[event] = slices.DeleteFunc(list, f.isOurEntry)
		}
	}
}

// claudeSettings is for --settings, which outranks the user's and the project's. Claude Code runs a
// hook once even if several of them list it.
func claudeSettings(ours map[string]mirror.Object) json.RawMessage {
	hooks := map[string][]mirror.Object{}
	for event, entry := range ours {
		hooks[event] = []mirror.Object{entry}
	}
	// A project's env could set these. The first wraps each hook's command, and the others skip hooks.
	env := map[string]string{"CLAUDE_CODE_SHELL_PREFIX": "", "CLAUDE_CODE_SIMPLE": "", "CLAUDE_CODE_SAFE_MODE": ""}
	text, _ := json.Marshal(mirror.Object{"disableAllHooks": false, "hooks": hooks, "env": env})
	return text
}

// codexKeys returns the event of each key in hooks.state that stands for one of our entries in hooks.json.
func (h Host) codexKeys(places map[string]int) map[string]string {
	events := map[string]string{}
	for _, dir := range []string{h.usualDir(), filepath.Join(guard.Real(filepath.Dir(h.usualDir())), h.folder)} {
		for event, at := range places {
			events[fmt.Sprintf("%s/%s:%s:%d:0", dir, codexHooks.name, codexEvents[event], at)] = event
		}
	}
	return events
}

func codexTrust(event string, entry mirror.Object) mirror.Object {
	group := hujson.Value{Value: encode(entry, 0)}
	return mirror.Object{"enabled": true, "trusted_hash": codexHash(event, group, codexHooks.handlers(group)[0])}
}

// trustIn makes config.toml trust hooks.json, for a Codex that is started by some other way than PATH.
func (h Host) trustIn(config mirror.Object, ours map[string]mirror.Object, places map[string]int) {
	for key, event := range h.codexKeys(places) {
		mirror.Ensure(config, "hooks", "state")[key] = codexTrust(event, ours[event])
	}
	delete(mirror.At(config, "features"), "hooks")
	config["allow_login_shell"] = false
}

// codexFlags defines the hooks on the command line, which outranks every file that a session can write.
// Their copies in hooks.json are turned off, or each would run twice.
func codexFlags(ours map[string]mirror.Object, copies map[string]string) []string {
	settings := mirror.Object{
		"features.hooks":    true,
		"allow_login_shell": false,
		// Its own sandbox forbids the shims' socket unless it allows the network, which claw-run has cut already.
		"sandbox_workspace_write.network_access": true,
	}
	state := mirror.Object{}
	for key := range copies {
		state[key] = mirror.Object{"enabled": false}
	}
	for event, entry := range ours {
		settings["hooks."+event] = []mirror.Object{entry}
		state["/<session-flags>/config.toml:"+codexEvents[event]+":0:0"] = codexTrust(event, entry)
	}
	settings["hooks.state"] = state
	// Its background daemon would outlive this session's view, and serve the profile's other sessions too.
	args := []string{"--no-daemon"}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		var line strings.Builder
		_ = toml.NewEncoder(&line).SetTablesInline(true).Encode(mirror.Object{"v": settings[key]})
		args = append(args, "-c", key+"="+strings.TrimSpace(strings.TrimPrefix(line.String(), "v = ")))
	}
	return args
}

// ByProgram returns the host that a program is.
func ByProgram(program string) (Host, bool) {
	i := slices.IndexFunc(all, func(h Host) bool { return h.Command[0] == program })
	if i < 0 {
		return Host{}, false
	}
	return all[i], true
}
