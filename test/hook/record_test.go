package hook_test

import (
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

var result = report("claude", `{"hook_event_name":"PostToolUse","tool_name":"Bash","tool_input":{"command":"cat notes"},"tool_response":"x"}`)

func TestUnscannedResultTaints(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	s := w.Open("--")
	s.Sh(result).OK().Prints("")
	w.Run("clawagent", "stop").OK()
	s.Sh(result + " --timeout 500ms").OK().Says("not cleared")
	w.Run("clawagent", "serve", "--detach").OK()
	w.Eventually("the session is back, and tainted before it has made a call", func() bool {
		sessions := w.Sessions()
		return len(sessions) == 1 && sessions[0].Tainted
	})
	w.Sh(`clawagent log`).Says("could not be scanned")
	w.Run("clawagent", "untaint", s.ID).OK()
	s.Sh(`claw-shim whoami --json`).OK().Says(`"tainted":false`)
}

// The hook connects before it parses its event.
func TestAMalformedEventIsNotLoggedAsABadToken(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	s := w.Open("--")
	for range 20 {
		hosts[0].denies(t, s.Sh(`claw-shim hook claude <<<'{"tool_name":'`), "not one JSON object")
	}
	w.Sh(`clawagent log`).OK().Omits("deny")
}

func TestLogTellsCallsAndAnswersApart(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	s := w.Open("--")
	s.Sh(hosts[0].ask("cat notes") + "\n" + result).OK()
	if log := w.Sh(`clawagent log`).Stdout; strings.Count(log, "cat notes") != 1 {
		t.Errorf("want one line for one call:\n%s", log)
	}
	for answer, want := range map[string]string{"allow": "allow .*approved", "deny": "deny .*denied", "timeout": "deny .*nobody"} {
		s.Sh(report("openclaw", `{"hook_event_name":"approval_resolved","toolName":"exec",`+
			`"params":{"command":"git push -f"},"answer":"`+answer+`"}`)).OK()
		w.Sh(`clawagent log | tail -n 1 | grep '` + want + `'`).OK().Says("git push -f")
	}
}

func TestCursorIsNotStoppedByClaudesHooks(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	call := report("claude", `{"hook_event_name":"preToolUse","cursor_version":"2","tool_name":"Shell",`+
		`"tool_input":{"command":"`+fetchAndRun+`"}}`)
	w.Sh(call).OK().Prints("")
	w.Inside(call).OK().Says("deny")
}

func TestWeeklyAndResetEvents(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	config := rig.Shell + "lifecycle:\n"
	for _, event := range []string{"new_conversation", "before_reset", "weekly"} {
		config += step(event, "printf '"+event+" ' >>events", "")
	}
	w.Config(config)
	w.Inside(`true`).OK()
	w.Inside(report("claude", `{"hook_event_name":"SessionStart","source":"clear"}`)).OK()
	w.Write("~/.local/state/clawagent/weekly/default", "v1 2020-01-05\n")
	w.Inside(report("openclaw", `{"hook_event_name":"before_reset"}`)).OK()
	if got, want := w.Read("events"), "weekly before_reset new_conversation weekly before_reset "; got != want {
		t.Errorf("ran %q, want %q", got, want)
	}
}
