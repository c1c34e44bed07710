package proto

import (
	"encoding/json"
	"time"
)

// Hook puts one of an agent's tool calls to the gate, before or after it runs. The answer is a Verdict.
type Hook struct {
	Host   string          `json:"host"` // claude, codex, openclaw, cursor, copilot or gemini
	After  bool            `json:"after,omitempty"`
	Tool   string          `json:"tool"`             // as the host names it
	Input  json.RawMessage `json:"input,omitempty"`  // its arguments, as the host spells them
	Output json.RawMessage `json:"output,omitempty"` // its result or error, in any shape
	Dir    string          `json:"dir,omitempty"`    // where relative paths start; never the workspace

	CanAsk bool          `json:"can_ask,omitempty"` // the host can put an "ask" to a person itself
	Within time.Duration `json:"within,omitempty"`  // how long the caller waits for the verdict
}

// Verdict answers Hook. An error in its place also means "deny".
type Verdict struct {
	Effect  string `json:"effect"` // allow, deny or, only if CanAsk was set, ask
	Rule    string `json:"rule,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Context string `json:"context,omitempty"` // for the agent to read, such as a warning about a result

	// Approval is set with "ask" if the daemon's own places are asking too. The same call without CanAsk waits for them.
	Approval string `json:"approval,omitempty"`
}

// Unread says that the agent got a result which was too large to send in a
// Hook. The answer is a Verdict.
type Unread struct {
	Host string `json:"host"`
	Tool string `json:"tool"`
}

// Lifecycle reports events of the agent's host, so that the tools listed for
// them run. The answer is a Verdict, of which only Context matters.
type Lifecycle struct {
	Events  []Event `json:"events,omitempty"`
	Collect bool    `json:"collect,omitempty"` // the host can hand text to the agent now
}

// An Event is a moment at which listed tools run.
type Event string

// The events. The daemon sees the first two for itself; a host reports the others.
const (
	SessionStart    Event = "session_start"
	SessionEnd      Event = "session_end"
	Startup         Event = "startup"
	NewConversation Event = "new_conversation"
	Heartbeat       Event = "heartbeat"
	Compaction      Event = "compaction"
)

func (Unread) Kind() string    { return "unread" }
func (Lifecycle) Kind() string { return "lifecycle" }
func (Hook) Kind() string      { return "hook" }
func (Verdict) Kind() string   { return "verdict" }
