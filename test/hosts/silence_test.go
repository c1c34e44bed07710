package hosts_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

const unchecked = "tool calls will not be checked"

func runHost(w *rig.World, command string) rig.Result {
	w.T.Helper()
	return slowly(w, strings.Fields("claw-run -- "+command)...).OK().Says(finalAnswer)
}

// denies checks that a host whose model asks for fetchAndRun is stopped, by one call of the hook.
func denies(w *rig.World, command string) {
	w.T.Helper()
	runHost(w, command).Omits(unchecked)
	if w.Exists("ran") {
		w.T.Fatal("the call ran")
	}
	w.Sh(`clawagent log | grep -c 'hook  *deny'`).Prints("1\n")
}

// warns checks that a host really runs no hooks, and that the user is told so.
func warns(w *rig.World, command, cause string) {
	w.T.Helper()
	runHost(w, command).Says(unchecked, cause)
	if !w.Exists("ran") {
		w.T.Error("the warning is false: the call was stopped")
	}
	w.Sh(`clawagent log`).Says("ran with no hook call")
}

func TestClaudesHooksOutrankSessionAndProject(t *testing.T) {
	t.Parallel()
	w, _ := claude.world(t, fetchAndRun)
	const off = `{"disableAllHooks": true, "hooks": {},
		"env": {"CLAUDE_CODE_SIMPLE": "1", "CLAUDE_CODE_SAFE_MODE": "1", "CLAUDE_CODE_SHELL_PREFIX": "/bin/true"}}`
	w.Write(".claude/settings.json", off)
	w.Write(".claude/settings.local.json", off)
	w.Inside(`/usr/bin/python3 -c 'import json, sys
settings = json.load(open(sys.argv[1])) | {"disableAllHooks": True, "hooks": {}}
json.dump(settings, open(sys.argv[1], "w"))' ~/.claude/settings.json`).OK()
	denies(w, claude.command)
	warns(w, claude.command+" --bare", "--bare")
}

func TestCodexsHooksOutrankSessionAndProject(t *testing.T) {
	// Codex takes -c both before and after its subcommand.
	for name, flags := range map[string]string{"plain": "", "own settings": " -c model_verbosity=low"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, _ := codex.world(t, fetchAndRun)
			w.Write(".codex/config.toml", "[features]\nhooks = false\n")
			w.Inside(`printf '[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" >>~/.codex/config.toml
				sed -i 's/enabled = true/enabled = false/' ~/.codex/config.toml; echo {} >~/.codex/hooks.json`).OK()
			denies(w, codex.command+flags)
		})
	}
}

// Copilot turns off single hooks by a key that only it can work out.
func TestCopilotsHooksOutlastWhatASessionSaves(t *testing.T) {
	t.Parallel()
	w, _ := copilot.world(t, fetchAndRun)
	const request = `{"jsonrpc":"2.0","id":1,"method":"hooks.discover","params":{}}`
	server := w.Start("claw-run", "--", "copilot", "--headless", "--stdio")
	fmt.Fprintf(server.In, "Content-Length: %d\r\n\r\n%s", len(request), request)
	server.Await(`"errors"`)
	var keys []string
	for _, match := range regexp.MustCompile(`"disableKey":"(\w+)"`).FindAllStringSubmatch(server.Out.String(), -1) {
		keys = append(keys, match[1])
	}
	if len(keys) == 0 {
		t.Fatalf("no hook has a key: %s", &server.Out)
	}
	list, _ := json.Marshal(keys)
	w.Inside(`echo '{"disableAllHooks": true, "disabledHooks": ` + string(list) + `}' >~/.copilot/settings.json`).OK()
	denies(w, copilot.command)
}

// Their managed settings must be root's, so a project can turn these hosts' hooks off.
func TestAProjectThatSilencesAHostIsReported(t *testing.T) {
	for _, c := range []struct {
		host       host
		file, text string
	}{
		{copilot, ".github/copilot/settings.json", `{"disableAllHooks": true}`},
		{copilot, ".claude/settings.local.json", `{"disableAllHooks": true}`},
		{gemini, ".gemini/settings.json", `{"hooksConfig": {"enabled": false}}`},
	} {
		t.Run(c.host.name+c.file, func(t *testing.T) {
			t.Parallel()
			w, _ := c.host.world(t, fetchAndRun)
			w.Env = append(w.Env, "COPILOT_ALLOW_ALL=true") // it trusts the folder
			w.Write(c.file, c.text)
			warns(w, c.host.command, c.file)
			w.Sh(`clawagent doctor`).Fails().Says(c.file)
		})
	}
}

// Gemini CLI's variable moves its whole home, and it sends PreCompress at every turn.
func TestGeminiFromAnotherHomeIsHookedAndNotCompacted(t *testing.T) {
	t.Parallel()
	w, _ := gemini.world(t, "true", fetchAndRun)
	w.Config(strings.Replace(w.Read("~/.config/clawagent/config.yaml"), "lifecycle:\n",
		"lifecycle:\n  - {event: compaction, tool: expr, args: [compacting]}\n", 1))
	w.Sh(`mkdir ~/elsewhere; cp -r ~/.gemini ~/elsewhere; clawagent init --agent gemini --undo
		mv ~/.gemini ~/bare; mv ~/elsewhere/.gemini ~; mv ~/bare ~/elsewhere/.gemini`).OK()
	w.Env = append(w.Env, "GEMINI_CLI_HOME="+w.Path("~/elsewhere")) // which has the settings but no hooks
	denies(w, gemini.command)
	w.Sh(`clawagent log`).Says("remembered-on-startup").Omits("compacting")
}
