package proto

import "encoding/json"

// Why asks, from inside a session, for its last refusal.
type Why struct{}

// Because answers Why.
type Because struct {
	// Record is the refusal as the audit log has it, less what is for the user alone. It is left out if there is none.
	Record json.RawMessage `json:"record,omitempty"`
	// Ports is a record on connections to local ports that the session lacks, if it has made any.
	Ports json.RawMessage `json:"ports,omitempty"`
}

func (Why) Kind() string     { return "why" }
func (Because) Kind() string { return "because" }
