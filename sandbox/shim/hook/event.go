package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"clawagent/proto"
)

const maxInput = proto.MaxFrame

var errTooLarge = errors.New("the event is over the limit of 4 MiB, and cannot be checked; do it in smaller steps")

// A phase is what kind of answer an event takes.
type phase int

const (
	before phase = iota
	after
	lifecycle
)

// An event is a host's payload in the daemon's terms.
type event struct {
	name      string // as the host spells it
	phase     phase
	tooLarge  bool // only its start was read
	hook      proto.Hook
	lifecycle proto.Lifecycle
	answer    string // of the person whom the host asked about hook
	approval  string // the id under which the daemon asked too
	borrowed  bool   // it comes from another host than the one whose settings name the hook
}

// fields are the members of a payload.
type fields map[string]json.RawMessage

// members reads an object. With an error it returns the members that came before it.
func members(text []byte) (fields, error) {
	f := fields{}
	in := json.NewDecoder(bytes.NewReader(text))
	if open, _ := in.Token(); open != json.Delim('{') {
		return f, io.ErrUnexpectedEOF
	}
	for {
		token, err := in.Token()
		name, isName := token.(string)
		if err != nil || !isName {
			if err == nil && len(bytes.TrimSpace(text[in.InputOffset():])) > 0 {
				err = io.ErrUnexpectedEOF
			}
			return f, err
		}
		var value json.RawMessage
		if _, twice := f[name]; twice || in.Decode(&value) != nil {
			return f, io.ErrUnexpectedEOF
		}
		f[name] = value
	}
}

// raw returns the first of the members that is there.
func (f fields) raw(names ...string) json.RawMessage {
	for _, name := range names {
		if value := f[name]; value != nil && string(value) != "null" {
			return value
		}
	}
	return nil
}

func (f fields) text(names ...string) (text string) {
	if value := f.raw(names...); value != nil {
		_ = json.Unmarshal(value, &text)
	}
	return text
}

// pick returns an object of those members that are there, or nil.
func (f fields) pick(names ...string) json.RawMessage {
	var members []string
	for _, name := range names {
		if value := f.raw(name); value != nil {
			members = append(members, `"`+name+`":`+string(value))
		}
	}
	if members == nil {
		return nil
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

// parse reads a payload. The hosts borrow each other's spellings, and some run
// each other's hooks, so every spelling is read for all. It always returns an event.
func parse(host, name string, text []byte) (*event, error) {
	e := &event{name: name}
	e.tooLarge = len(text) > maxInput
	f, err := members(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if wrapped := f.raw("event"); err == nil && bytes.HasPrefix(wrapped, []byte("{")) { // a plugin's {event, ctx}
		f, err = members(wrapped)
	}
	if err != nil && !e.tooLarge {
		return e, errors.New(
			"the event is not one JSON object; check the hook's entry in the host's settings with `clawagent doctor`",
		)
	}
	e.borrowed = host == "claude" && f.raw("cursor_version") != nil
	e.name = cmp.Or(name, f.text("hook_event_name", "hookEventName"))
	e.hook = proto.Hook{
		Host: host, Tool: f.text("tool_name", "toolName"), Dir: f.text("cwd"), CanAsk: host == "openclaw",
		Input: unwrap(f.raw("tool_input", "toolArgs", "params")),
	}
	result := func() json.RawMessage {
		return f.pick("tool_response", "tool_output", "tool_result", "toolResult", "result", "result_json", "output",
			"error", "error_message")
	}
	kind := strings.ToLower(strings.ReplaceAll(e.name, "_", ""))
	if kind == "" && host == "cursor" && e.hook.Tool == "" && f.raw("command") != nil {
		kind = "beforeshellexecution"
	}
	switch kind {
	case "":
		if result() != nil {
			e.phase = after
		}
	case "pretooluse", "beforetool", "beforetoolcall":
	case "posttooluse", "posttoolusefailure", "aftertool", "aftertoolcall":
		e.phase = after
	case "beforeshellexecution", "aftershellexecution":
		e.hook.Tool, e.hook.Input = "Shell", f.pick("command")
	case "beforereadfile":
		e.hook.Tool, e.hook.Input = "Read", f.pick("file_path")
	case "beforemcpexecution", "aftermcpexecution":
		e.hook.Tool = mcp(host, e.hook.Tool)
	case "approvalwait":
		e.hook.CanAsk = false
	case "approvalresolved":
		e.approval = f.text("approval")
		e.phase = lifecycle
		e.answer = cmp.Or(f.text("answer"), "cancelled")
	default:
		return e, e.asLifecycle(kind, f.text("source", "trigger"))
	}
	if strings.HasPrefix(kind, "after") {
		e.phase = after
	}
	if strings.HasPrefix(e.hook.Tool, "MCP:") || f.raw("mcp_context") != nil {
		e.hook.Tool = mcp(host, e.hook.Tool)
	}
	if e.phase == after {
		e.hook.After, e.hook.CanAsk, e.hook.Output = true, false, result()
	}
	if strings.TrimSpace(e.hook.Tool) == "" {
		return e, errors.New(
			"the event names no tool; check the hook's entry in the host's settings with `clawagent doctor`",
		)
	}
	return e, nil
}

// mcp names a server's tool so that it cannot pass for one of the host's own.
func mcp(host, tool string) string {
	if tool == "" || strings.HasPrefix(tool, "mcp__") {
		return tool
	}
	return "mcp__" + host + "__" + strings.TrimPrefix(tool, "MCP:")
}

// unwrap opens arguments that come as a string of JSON, as Copilot's and Cursor's do.
func unwrap(input json.RawMessage) json.RawMessage {
	var inner string
	if bytes.HasPrefix(input, []byte(`"`)) && json.Unmarshal(input, &inner) == nil &&
		strings.HasPrefix(strings.TrimSpace(inner), "{") &&
		json.Valid([]byte(inner)) {
		return json.RawMessage(inner)
	}
	return input
}

func (e *event) asLifecycle(kind, source string) error {
	report := func(collect bool, events ...proto.Event) {
		e.phase = lifecycle
		e.lifecycle = proto.Lifecycle{Events: events, Collect: collect}
	}
	starts := kind == "sessionstart"
	switch {
	case starts && e.hook.Host == "openclaw": // which takes text only while it builds a prompt
		report(false, proto.NewConversation)
	case starts && source == "clear":
		// The old conversation is still on disk, so this is soon enough for what comes before a reset.
		report(true, proto.BeforeReset, proto.NewConversation)
	case kind == "beforereset":
		report(false, proto.BeforeReset)
	case starts && source == "resume":
		report(true, proto.Startup)
	case starts && source == "compact", kind == "beforepromptbuild":
		report(true)
	case starts:
		report(true, proto.Startup, proto.NewConversation)
	case kind == "gatewaystart":
		report(false, proto.Startup)
	case kind == "heartbeatpromptcontribution":
		report(true, proto.Heartbeat)
	case kind == "precompress" && source == "auto": // Gemini CLI sends this at every turn, before it decides
		report(false)
	case kind == "precompact", kind == "precompress", kind == "beforecompaction":
		report(false, proto.Compaction)
	default:
		return fmt.Errorf("the event %.40q is not one that the hook answers; remove the hook from it", e.name)
	}
	return nil
}
