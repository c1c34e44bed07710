package hook

import (
	"cmp"

	"clawagent/proto"
)

// A form words a verdict as one host expects it. For "no objection" most want
// nothing at all: to them an "allow" would skip the user's own prompt.
type form func(*event, proto.Verdict) string

func formOf(host string) form {
	switch host {
	case "claude", "codex":
		return claude
	case "openclaw":
		return openclaw
	case "cursor":
		return cursor
	case "copilot":
		return copilot
	case "gemini":
		return gemini
	}
	return nil
}

func claude(e *event, v proto.Verdict) string {
	if e.phase == before && v.Effect != allow {
		return `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":` + quote(
			v.Reason,
		) + `}}`
	} else if e.phase == after && v.Effect != allow {
		return `{"decision":"block","reason":` + quote(v.Context) + `}`
	}
	return addContext(e, v)
}

func gemini(e *event, v proto.Verdict) string {
	if e.phase != lifecycle && v.Effect != allow {
		return `{"decision":"deny","reason":` + quote(v.Reason) + `}`
	}
	return addContext(e, v)
}

func addContext(e *event, v proto.Verdict) string {
	if e.phase == before || v.Context == "" {
		return ""
	}
	return `{"hookSpecificOutput":{"hookEventName":` + quote(
		cmp.Or(e.name, "PostToolUse"),
	) + `,"additionalContext":` + quote(
		v.Context,
	) + `}}`
}

// cursor always prints an object, since with failClosed anything else counts as a failure.
func cursor(e *event, v proto.Verdict) string {
	switch {
	case e.phase == before && v.Effect == allow:
		return `{"permission":"allow"}`
	case e.phase == before:
		return `{"permission":"deny","user_message":` + quote(v.Reason) + `,"agent_message":` + quote(v.Reason) + `}`
	case v.Context != "":
		return `{"additional_context":` + quote(v.Context) + `}`
	}
	return "{}"
}

func copilot(e *event, v proto.Verdict) string {
	if e.phase == before && v.Effect != allow {
		return `{"permissionDecision":"deny","permissionDecisionReason":` + quote(v.Reason) + `}`
	} else if e.phase != before && v.Context != "" {
		return `{"additionalContext":` + quote(v.Context) + `}`
	}
	return ""
}

// openclaw answers our own plugin.
func openclaw(_ *event, v proto.Verdict) string {
	reply := `{"decision":` + quote(v.Effect)
	fields := [][2]string{{"ruleId", v.Rule}, {"reason", v.Reason}, {"context", v.Context}, {"approval", v.Approval}}
	for _, field := range fields {
		if field[1] != "" {
			reply += `,"` + field[0] + `":` + quote(field[1])
		}
	}
	return reply + "}"
}
