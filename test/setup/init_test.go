package setup_test

import (
	"fmt"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

const configFile = "~/.config/clawagent/config.yaml"

// claude stands in for the host: it calls its model, runs its hook as its settings say, and then gh.
const claude = `#!/bin/bash
set -e
curl -fsS https://api.anthropic.com/v1/models
hook=$(grep -m1 -o '/[^"]*claw-shim hook claude[^"]*' ~/.claude/settings.json)
echo '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"gh api user"},"cwd":"/"}' | sh -c "$hook"
gh api user
`

func TestThreeCommands(t *testing.T) {
	t.Parallel()
	rig.Need(t, "gh", "curl", "firejail")
	w := rig.New(t)
	u := w.Upstream(answerJSON)
	w.Write("~/.local/bin/claude", claude)
	w.Sh(`clawagent init --tool gh --agent claude`).OK().Says("Next:\n  gh auth token | clawagent secret set github-token\n  claw-run -- claude\n")
	w.Sh(`GH_TOKEN=$(cat ~/secrets/token) gh auth token | clawagent secret set github-token`).OK()
	text := w.Read(configFile)
	if _, rest, _ := strings.Cut(text, "\n\n"); rest != "profiles:\n  default:\n    presets: [gh, claude, registries]\n    unlisted_hosts: ask\n" {
		t.Errorf("the config is:\n%s", text)
	}
	w.Sh(`stat -c %a ` + configFile).Prints("600\n")
	text += u.Config("api.github.com", "api.anthropic.com")
	w.Config(text)
	w.Sh(`claw-run -- firejail claude`).OK().Prints("{}{}")
	w.Sh(`claw-run -- claude`).OK().Prints("{}{}")
	wantAuth(t, u, "Authorization", "token "+rig.Secret)
	w.Sh(`clawagent log --json`).Says(`"kind":"hook"`)
	w.Sh(`clawagent doctor`).OK().Says("hooks claude")

	w.Sh(`clawagent init --tool gh --agent claude`).OK().Says("needs no change", "has the hooks already")
	if w.Read(configFile) != text {
		t.Errorf("a second init changed the config to\n%s", w.Read(configFile))
	}
	hook := `grep hook= ~/.local/bin/claude -A1 | bash`
	w.Sh(hook).Says("deny")
	w.Sh(`clawagent init --agent claude --allow-outside >/dev/null; ` + hook).OK().Prints("")
	w.Sh(`clawagent init --agent claude --undo`).OK().Says("removed the hooks")
	if strings.Contains(w.Read("~/.claude/settings.json"), "claw-shim") {
		t.Error("the hooks are still there")
	}
}

func TestInitKeepsWhatIsThere(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	mine := "# mine\n" + rig.Shell + "\n    # and this\n  gh: {binary: /bin/echo, env: {A: token}}   # not the real one\n"
	w.Write("~/dotfiles/claw.yaml", mine)
	w.Sh(`mkdir -p ~/.config/clawagent; ln -s ~/dotfiles/claw.yaml ` + configFile).OK()
	w.Sh(`clawagent init --tool gh --tool anthropic,aws`).OK().Says("kept your tools.gh")
	for line := range strings.Lines(mine) {
		if !strings.Contains(w.Read("~/dotfiles/claw.yaml"), line) {
			t.Errorf("%q is gone", line)
		}
	}
	// The tools that the unwritten profile had still work, though no preset's secret is stored yet.
	w.Inside(`run -c 'echo $TOKEN'; gh hello; test -n "$ANTHROPIC_API_KEY"`).OK().Prints("[REDACTED]\nhello\n")

	w.Sh(`clawagent init --agent codex --profile narrow`).OK().Says("claw-run --profile narrow -- codex")
	w.Inside(`claw-shim whoami --json`, "--profile", "narrow").OK().Says("api.openai.com").Omits(`"*"`, `"run"`)

	for text, says := range map[string]string{
		"tools: [\n":         "config.yaml:1",
		"\xff\xfe{\x00}\x00": "save it as UTF-8",
		"profiles:\n  default: &d {tools: []}\n  other: *d\n": "add this there yourself",
	} {
		w.Config(text)
		w.Sh(`clawagent init --tool gh --agent claude`).Exits(1).Says("left as it is", says)
		if w.Read(configFile) != text || w.Exists("~/.claude") {
			t.Errorf("init changed something, though it refused %q", text)
		}
	}
	w.Sh(`clawagent init --tool ../gh`).Exits(1).Says("choose from agents, anthropic, aws,")
	w.Sh(`clawagent init --agent vim`).Exits(1).Says("choose one of claude")
	w.Sh(`clawagent init --config ~/new/c.yaml && clawagent check --config ~/new/c.yaml`).OK().Says("export CLAWAGENT_CONFIG=")
}

func TestGitCanCommitInTheDefaultSandbox(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	const name = `Zoë "Z" \ #1 Doe`
	w.Sh(`git config --global user.name '` + name + `'; git config --global user.email z@example.com; git config --global my.token private; clawagent init`).OK()
	w.Inside(`git init -q && git commit -qm a --allow-empty && git log --format='%an %ae'; git config my.token`).Prints(name + " z@example.com\n")
}

func TestInitHandsARunningDaemonToSystemd(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Systemd()
	w.Env = append(w.Env, "XDG_STATE_HOME="+w.Path("~/my state"))
	w.Config(rig.Shell)
	s := w.Open()
	w.Sh(`clawagent doctor -- firejail`).Says("clawagent.socket is not enabled")
	w.Sh(`clawagent init`).OK().Says("enabled clawagent.socket")
	s.Sh(`run -c 'echo $TOKEN'`).OK().Prints("[REDACTED]\n")
	pid := fmt.Sprintln(w.Daemon().PID)
	w.Sh(`systemctl --user show --value -p MainPID clawagent.service`).Prints(pid)
	w.Sh(`clawagent log`).Says("resume")
	w.Sh(`clawagent init`).OK().Says("enabled already")
	w.Sh(`systemctl --user show --value -p MainPID clawagent.service`).Prints(pid)

	// The interpreter is only on the shell's PATH, which systemd does not have.
	w.Write("~/.nvm/bin/newnode", "#!/bin/sh\necho interpreted\n")
	w.Write("~/tools/script", "#!/usr/bin/env newnode\n")
	w.Config(rig.Shell + "  script: {binary: ~/tools/script}\n")
	w.Env = append(w.Env, "PATH="+w.Path("~/.nvm/bin:")+w.Bin+":/usr/bin:/bin")
	w.Sh(`clawagent check`).OK().Omits("newnode")
	w.Sh(doctor(w).want("failure", "tool script", "interpreter newnode")).OK()
	w.Inside(`script`).OK().Prints("interpreted\n")

	w.Sh(`sed -i 's|^ExecStart=.*|ExecStart=/gone/clawagent serve|' ~/.config/systemd/user/clawagent.service; systemctl --user daemon-reload`).OK()
	w.Sh(doctor(w).want("failure", "systemd", "/gone/clawagent")).OK()
	w.Sh(`clawagent doctor`).OK().Says("clawagent.socket is enabled and up")
	w.Sh(`sed -i '1d; s|^ExecStart=.*|ExecStart=/bin/true|' ~/.config/systemd/user/clawagent.service; systemctl --user daemon-reload`).OK()
	w.Sh(`clawagent init`).OK().Says("kept your own clawagent.service, which starts /bin/true")
	w.Sh(`systemctl --user stop clawagent.socket`).OK() // or the clean-up would wait for a daemon
}
