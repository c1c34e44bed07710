package approvals_test

import (
	"fmt"
	"testing"
)

func TestAskThroughTheGate(t *testing.T) {
	w := newWorld(t, "gate: {rules: [{id: ask-deploy, effect: ask, when: {pattern: deploy}}]}\n")
	s := w.Open("--")
	hook := func(host, target string) string {
		return fmt.Sprintf(`echo '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"make deploy %s"},"cwd":%q}' | claw-shim hook %s`, target, w.Work, host)
	}
	// With nobody attached, a host that can ask does so itself.
	s.Sh(`echo '{"toolName":"exec","params":{"command":"make deploy"}}' | claw-shim hook openclaw --event PreToolUse`).Says(`"ask"`)
	w.wantNoneListed()
	s.Sh(hook("codex", "one")).Says(`"deny"`, "ask-deploy", "clawagent approve")
	id := w.approve("make deploy one")
	s.Sh(hook("codex", "one")).OK().Omits(`"deny"`)
	w.wantLogged(id, "hook ask", "hook deny", "approval approve allow", "hook allow")

	w.watch()
	call := w.start(s, hook("claude", "two"))
	w.approve("make deploy two")
	call().OK().Omits(`"deny"`, `"ask"`)

	// A watcher does not silence the chat, and the chat's word settles the request but grants nothing.
	const openclaw = `echo '{"toolName":"exec","params":{"command":"make deploy chat"}%s}' | claw-shim hook openclaw --event %s`
	s.Sh(fmt.Sprintf(openclaw, "", "PreToolUse")).Says(`"ask"`)
	id = w.request("deploy chat").ID
	s.Sh(fmt.Sprintf(openclaw, `,"answer":"allow","approval":"`+id+`"`, "approval_resolved")).OK()
	w.wantNoneListed()
	call = w.start(s, fmt.Sprintf(openclaw, "", "approval_wait"))
	w.approve("deploy chat")
	call().Says(`"allow"`)

	// The request outlasts a hook that runs out of time.
	s.Sh(hook("claude --timeout 4s", "three")).Says(`"deny"`)
	w.Eventually("the call has stopped waiting", func() bool { return !w.request("three").Waiting })
	w.approve("make deploy three")
	s.Sh(hook("claude", "three")).OK().Omits(`"deny"`, `"ask"`)
}
