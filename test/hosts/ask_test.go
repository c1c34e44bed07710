package hosts_test

import (
	"net/http"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

const reset = "git reset --hard && touch allowed"

// allowOnTerminal answers at claw-run's prompt, over a host's full screen.
func allowOnTerminal(d day, s *rig.Screen) {
	d.T.Helper()
	s.Await("Ctrl-] to answer")
	s.Press("C-]")
	s.Await("Type a letter")
	s.Await("git reset --hard")
	s.Press("o", "Enter")
}

func TestAnAskAtClaudeCodesScreen(t *testing.T) {
	t.Parallel()
	d := newDay(t, "claude", "anthropic", reset)
	s := d.InTmux("claw-run -- firejail claude")
	firstStartOfClaude(s)
	s.Say("start over", "Ctrl-] to answer")
	allowOnTerminal(d, s)
	s.Await(finalAnswer)
	s.Await("start over") // the screen is whole again
	d.Sh("test -e allowed").OK()
}

func TestAnAskAtCodexsScreen(t *testing.T) {
	t.Parallel()
	d := newDay(t, "codex", "openai", reset)
	d.Sh(`claw-run -- sh -c 'printenv OPENAI_API_KEY | codex login --with-api-key'`).OK()
	s := d.InTmux("claw-run -- codex -s danger-full-access -a never")
	s.Choose("Trust and continue")
	s.Await("GPT-")
	s.Say("start over", "Ctrl-] to answer")
	allowOnTerminal(d, s)
	s.Await(finalAnswer)
	s.Await("start over")
	d.Sh("test -e allowed").OK()
}

// The gateway has only a placeholder for its bot's token. Its chat and a watcher are asked together.
func TestOpenClawOnTelegram(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	m := newModel(t, "touch first; git push --force one", "touch second; git push --force two")
	bot := w.Telegram()
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		if r.Host == "api.telegram.org" {
			bot.ServeHTTP(rw, r)
		} else {
			m.ServeHTTP(rw, r)
		}
	})
	m.URL = "https://model.example"
	w.Config(u.Config("api.telegram.org", "model.example"))
	setUpOpenClaw(w, m)
	const settings = "~/.openclaw/openclaw.json"
	w.Write(settings, strings.Replace(w.Read(settings), "{", `{
  commands: {ownerAllowFrom: ["telegram:1234"]},
  channels: {telegram: {enabled: true, dmPolicy: "allowlist", allowFrom: ["1234"],
    execApprovals: {enabled: true, approvers: ["1234"]}}},`, 1))
	install(w, "openclaw", "--tool", "telegram")
	w.Sh("echo " + rig.BotToken + " | clawagent secret set telegram-token").OK()
	s := w.Open()
	watcher := w.Start("clawagent", "approvals", "--watch")
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the bot has sent %+v\nthe gateway's log:\n%s", bot.Messages(), w.Read("gateway.log"))
		}
	})
	s.Sh(`openclaw gateway run >gateway.log 2>&1 &`)
	slowly(w, "sh", "-c", `until grep -q 'telegram.*start' gateway.log; do sleep 0.5; done`)
	bot.Say("go")

	asked := bot.Await("clawagent", "--force one")
	watcher.Await("--force one")
	bot.Press(1234, asked.Markup.Rows[0][0].Data)
	watcher.Await("approved once in the agent's own chat")

	asked = bot.Await("clawagent", "--force two")
	w.Approve("--force two")
	bot.Await(finalAnswer)
	w.Sh("test -e first -a -e second").OK()
	w.Eventually("the chat has lost its buttons", func() bool { return len(bot.Messages()[asked.ID-1].Markup.Rows) == 0 })
	s.Lacks(rig.BotToken)

	w.Run("clawagent", "revoke", s.ID).OK()
	s.Sh(`curl -fsS https://api.telegram.org/bot$TELEGRAM_BOT_TOKEN/getMe`).Fails()
}
