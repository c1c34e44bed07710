package hosts_test

import (
	"strings"
	"testing"
)

func TestRealHostsShareTheirLogin(t *testing.T) {
	eachLauncher(t, func(t *testing.T, run string) {
		w := newWorld(t)
		install(w, "claude,codex")
		w.Mkdir("~/other")
		w.Write("login", `{"claudeAiOauth": {"accessToken": "made-up", "expiresAt": 9999999999999, "scopes": ["user:inference"]}}`)
		w.Sh(run + `sh -ec 'echo made-up | codex login --with-api-key; cat login >~/.claude/.credentials.json'`).OK()
		w.Sh(`cd ~/other; `+run+`sh -ec 'codex login status; claude auth status; codex logout'`).OK().
			Says("API key configured", `"loggedIn": true`)
		w.Sh(run + "codex login status").Fails().Says("Not logged in")
	})
}

func TestClaudeCodeResumesByThePrintedCommand(t *testing.T) {
	t.Parallel()
	d := newDay(t, "claude", "anthropic")
	s := d.InTmux("claw-run -- firejail claude")
	firstStartOfClaude(s)
	s.Say("say something", finalAnswer)
	s.Say("/exit", "from here, run: ")
	_, command, _ := strings.Cut(s.Text(), "from here, run: ")
	command, _, _ = strings.Cut(command, "\n")
	d.InTmux(command).Await(finalAnswer)
}
