package proto

import (
	"encoding/json"
	"os"
)

// HostVariables returns this process's values of the variables that move an agent host's folder, or
// decide whether it runs hooks.
func HostVariables() map[string]string {
	values := map[string]string{}
	for _, name := range []string{
		"CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME",
		"GEMINI_CLI_HOME", "GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_RESTRICTED_MODE",
	} {
		if value := os.Getenv(name); value != "" {
			values[name] = value
		}
	}
	return values
}

// A HostPlan is the part of a Grant that concerns agent hosts, which it names by their programs.
type HostPlan struct {
	Programs []string `json:"programs,omitempty"` // those that have the hooks, and so send HostStart
	Own      []string `json:"own,omitempty"`      // those that have a folder of their own in the profile's home
	Unset    []string `json:"unset,omitempty"`    // variables that would lead them away from it
	Notes    []string `json:"notes,omitempty"`    // for the user
}

// HostStart says that an agent host is about to start in the session. The answer is HostOptions.
type HostStart struct {
	Program   string            `json:"program"`
	Flags     []string          `json:"flags,omitempty"` // the names of those on its command line
	Dir       string            `json:"dir"`
	Own       bool              `json:"own,omitempty"` // as in HostPlan
	Variables map[string]string `json:"variables,omitempty"`
}

// HostOptions is how to start an agent host so that its hooks are in force.
type HostOptions struct {
	Args     []string        `json:"args,omitempty"`     // to go before its own
	Settings json.RawMessage `json:"settings,omitempty"` // for its --settings
	Warnings []string        `json:"warnings,omitempty"`
}

// HostAnswer reports what became of an "ask" that the host put to a person itself. The answer is a Verdict.
type HostAnswer struct {
	Call   Hook   `json:"call"`
	Answer string `json:"answer"` // allow, deny, timeout or cancelled

	Approval string `json:"approval,omitempty"` // as in the Verdict
}

// UnreadFile, in the session's private folder, says that the agent got a result which was not scanned.
// The hook makes it when it cannot reach the daemon, which then taints the session.
const UnreadFile = "unread"

// More events.
const (
	BeforeReset Event = "before_reset" // a host reports it
	Weekly      Event = "weekly"       // the daemon sees it for itself
)

func (HostStart) Kind() string   { return "host_start" }
func (HostOptions) Kind() string { return "host_options" }
func (HostAnswer) Kind() string  { return "host_answer" }
