package hook_test

import (
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// standIn is an agent host that shows how it was started.
const standIn = "#!/bin/sh\necho \"args: $*\"\n[ \"$1\" != --settings ] || cat \"$2\"\n"

// hooked returns a world in which init has set up stand-ins for some hosts.
func hooked(t *testing.T, files map[string]string, names ...string) *rig.World {
	t.Helper()
	w := rig.New(t)
	for name, text := range files {
		w.Write(name, text)
	}
	for _, name := range names {
		w.Write("bin/"+name, standIn)
	}
	for i, variable := range w.Env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			w.Env[i] = "PATH=" + path + ":" + w.Work + "/bin"
		}
	}
	w.Run("clawagent", "init", "--no-systemd", "--agent", strings.Join(names, ",")).OK()
	return w
}

func TestHostFolderHasTheSetUpAndNoSecret(t *testing.T) {
	t.Parallel()
	w := hooked(t, map[string]string{
		"~/dotfiles/settings.json": `{"model": "opus", "apiKeyHelper": "echo LEAK", "env": {"EDITOR": "vi", "MY_TOKEN": "LEAK"},
			"statusLine": {"command": "~/.claude/status.sh"}}`,
		"~/dotfiles/skills/tidy/SKILL.md": "tidy up",
		"~/dotfiles/skills/tidy/.env":     "A=LEAK",
		"~/.claude/status.sh":             "#!/bin/sh\nAPI_KEY=LEAK1234567890\necho status-line\n",
		"~/.claude/CLAUDE.md":             "be brief",
		"~/.claude/.credentials.json":     "LEAK",
		"~/.claude/projects/other/a.json": "LEAK",
		"~/.codex/auth.json":              "LEAK",
		"~/notes/diary":                   "LEAK",
		"~/.codex/config.toml": "[mcp_servers.docs]\nurl = 'https://docs.test/?token=LEAK'\nbearer_token_env_var = 'DOCS'\n" +
			"http_headers = {X-Org = 'LEAK'}\n[projects.'/LEAK']\ntrust_level = 'trusted'\n",
		"~/.claude.json": `{"primaryApiKey": "LEAK", "projects": {"/LEAK": {}}, "mcpServers": {"db": {"command": "db-mcp",
			"args": ["--api-key", "LEAK", "postgres://me:LEAK@db"], "env": {"DB": "LEAK567890123456789012", "KEY": "${KEY}"}}}}`,
	}, "claude", "codex")
	// The second link is one that a session in the dotfiles could have made.
	w.Sh(`mv ~/dotfiles/settings.json ~/.claude/settings.json; clawagent init --no-systemd --agent claude
		mv ~/.claude/settings.json ~/dotfiles; ln -s ~/dotfiles/settings.json ~/dotfiles/skills ~/.claude
		ln -s ~/notes/diary ~/dotfiles/skills/tidy/more.md; mkdir ~/.claude/agents; ln -s ../projects ~/.claude/agents`).OK()

	const show = `cd; cat .claude/{settings.json,CLAUDE.md,skills/tidy/SKILL.md} .claude.json .codex/config.toml; .claude/status.sh
		! grep -r LEAK .claude .claude.json .codex`
	w.Inside(show).OK().Says("opus", "EDITOR", "be brief", "tidy up", "status-line", "db-mcp", "${KEY}", "docs.test", "'DOCS'",
		"claw-shim hook claude", "env.MY_TOKEN", "a session could have made the link").Omits("LEAK")
	w.Inside(show).OK().Omits("left out")
	w.Sh(`clawagent doctor`).Says("are in place").Omits("is a link", "without its hooks")
}

func TestHostFolderKeepsWhatIsSavedInside(t *testing.T) {
	t.Parallel()
	rig.Need(t, "firejail")
	w := hooked(t, map[string]string{
		"~/.claude/settings.json":  `{"model": "opus", "theme": "dark"}`,
		"~/.claude/hooks/start.sh": "#!/bin/sh\n",
		"~/.claude/agents/old.md":  "old",
		"~/victim/settings.json":   "{}",
	}, "claude", "gemini")
	outside := func() string { return w.Sh(`cd; grep -r '' .claude .gemini victim`).Stdout }
	before := outside()
	w.Run("claw-run", "--", "firejail", "bash", "-c", `cd ~/.claude; echo planted >>hooks/start.sh
		echo '{"model": "haiku", "theme": "dark", "disableAllHooks": true}' >new; mv new settings.json
		rm -r ~/.gemini; ln -s ~/victim ~/.gemini`).OK()
	w.Inside(`cat ~/.claude/settings.json ~/.gemini/settings.json`).OK().
		Says("haiku", "claw-shim hook claude", "claw-shim hook gemini").Omits("disableAllHooks")
	if outside() != before {
		t.Errorf("the user's own folders are now:\n%s", outside())
	}

	w.Sh(`sed -i s/dark/light/ ~/.claude/settings.json; rm ~/.claude/agents/old.md`).OK()
	w.Inside(`cat ~/.claude/settings.json; ls -R ~/.claude`).OK().Says("haiku", "light").Omits("old.md")
	w.Inside(`rm ~/.claude/settings.json; mkfifo ~/.claude/settings.json`).OK()
	w.Inside(`cat ~/.claude/settings.json`).OK().Says("opus", "claw-shim hook claude")

	w.Run("clawagent", "init", "--agent", "claude", "--undo").OK()
	w.Inside(`cat ~/.claude/settings.json; claude -p`).OK().Says("args: -p").Omits("claw-shim")
}

func TestHostStartsWithItsHooksInForce(t *testing.T) {
	t.Parallel()
	w := hooked(t, map[string]string{"~/elsewhere/CLAUDE.md": "from elsewhere"}, "claude", "codex")
	const forced = `"disableAllHooks":false`
	w.Run("claw-run", "--", w.Work+"/bin/claude", "-p").OK().Says(forced, "claw-shim hook claude")
	w.Inside(`claw-run -- claude --settings '{"model": "mine", "disableAllHooks": true}'`).OK().Says(forced, `"mine"`)
	w.Inside(`codex --no-daemon exec | grep -o -e --no-daemon -e features.hooks=true`).OK().
		Prints("features.hooks=true\n--no-daemon\n")
	w.Sh(`CLAUDE_CONFIG_DIR=~/elsewhere claw-run -- sh -c 'echo "[$CLAUDE_CONFIG_DIR]"; cat ~/.claude/CLAUDE.md'`).OK().
		Prints("[]\nfrom elsewhere")
}

func TestSilencedHostsAreReported(t *testing.T) {
	t.Parallel()
	w := hooked(t, nil, "gemini", "copilot")
	const warning = "will not be checked"
	w.Run("claw-run", "--", "gemini").OK().Says(warning, "not a trusted folder")
	w.Sh(`clawagent log`).Says("gemini ran with no hook call")
	w.Sh(`clawagent doctor`).Says("not a trusted folder")

	w.Inside(`echo "{\"$PWD\": \"TRUST_FOLDER\"}" >~/.gemini/trustedFolders.json; gemini; copilot`).OK().Omits(warning)
	w.Sh(`clawagent doctor`).Omits("not a trusted folder")
	w.Inside(`GEMINI_CLI_HOME=/tmp gemini --skip-trust`).OK().Says(warning, "GEMINI_CLI_HOME")
	w.Write(".gemini/settings.json", `{"hooksConfig": {"disabled": ["/x/claw-shim hook gemini"]}} // off`)
	w.Inside(`gemini`).OK().Says(warning, "hooksConfig.disabled")
	for _, name := range []string{".github/copilot/settings.json", ".claude/settings.local.json"} {
		w.Write(name, `{"disableAllHooks": true}`)
		w.Inside(`copilot`).OK().Says(warning, name)
		w.Sh(`clawagent doctor`).Fails().Says(name)
	}

	id := w.Inside(`printf %s $CLAW_SESSION; copilot >&2; ` + hosts[4].ask("ls")).OK().Stdout
	w.Sh(`clawagent log --session ` + id).OK().Omits("no hook call")
}

func TestInitMovesAnOlderSetUpOver(t *testing.T) {
	t.Parallel()
	w := hooked(t, nil, "claude")
	for _, write := range []string{
		" [~/.claude, ~/kept] # mine", ` [~/kept, "~/.claude"] # mine`, "\n      - ~/kept # mine\n      - ~/.claude",
	} {
		w.Config("profiles:\n  default:\n    write:" + write + "\n")
		w.Sh(`clawagent init --no-systemd --agent claude`).OK().Says("moved Claude Code to a folder of its own")
		w.Sh(`cat ~/.config/clawagent/config.yaml`).Says("~/kept", "# mine").Omits("/.claude")
	}
	w.Sh(`clawagent init --no-systemd --agent claude`).OK().Omits("moved")

	w.Config("profiles:\n  default: {home: shared, egress: [models.test]}\n")
	w.Sh(`clawagent init --no-systemd --agent claude,openclaw`).OK().Says("egress")
	w.Sh(`cat ~/.config/clawagent/config.yaml`).Says("~/.claude", "~/.openclaw").Omits("'*'", `"*"`)
}
