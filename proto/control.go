package proto

import "time"

// List asks for the live Sessions.
type List struct{}

// Sessions answers List.
type Sessions []Session

// Revoke ends sessions, given by id, unique prefix or name.
type Revoke struct {
	Sessions []string `json:"sessions,omitempty"`
	All      bool     `json:"all,omitempty"`
	Kill     bool     `json:"kill,omitempty"` // also end their sandboxes
}

// Revoked answers Revoke once everything has stopped.
type Revoked []Revocation

// A Revocation reports on one revoked session.
type Revocation struct {
	Session     Session        `json:"session"`
	Stopped     map[string]int `json:"stopped"`     // work that was under way, counted by what it was
	Credentials []string       `json:"credentials"` // names of those it had used
}

// Extend moves a session's expiry later. The answer is the Session.
type Extend struct {
	Session string        `json:"session"`
	By      time.Duration `json:"by"`
}

// Untaint clears a session's taint. The answer is the Session.
type Untaint struct {
	Session string `json:"session"`
}

// Reload rereads the config.
type Reload struct{}

// Reloaded answers Reload.
type Reloaded struct {
	Changes  []string `json:"changes"`
	Warnings []string `json:"warnings"`
}

// Stop shuts the daemon down. It answers Done, and hangs up as it exits.
type Stop struct{}

// GetStatus asks for the Status.
type GetStatus struct{}

// Status describes the daemon.
type Status struct {
	PID         int       `json:"pid"`
	Version     string    `json:"version"`
	Started     time.Time `json:"started"`
	Config      string    `json:"config"`
	Sessions    int       `json:"sessions"`
	Locked      bool      `json:"locked"`
	Goroutines  int       `json:"goroutines"`
	Descriptors int       `json:"descriptors"`
	// ConfigError says why the file on disk is not the config in force.
	ConfigError string `json:"config_error,omitempty"`
	// Channels is nil if the config has none.
	Channels *[]Channel `json:"channels,omitempty"`
}

func (List) Kind() string      { return "list" }
func (Sessions) Kind() string  { return "sessions" }
func (Revoke) Kind() string    { return "revoke" }
func (Revoked) Kind() string   { return "revoked" }
func (Extend) Kind() string    { return "extend" }
func (Untaint) Kind() string   { return "untaint" }
func (Reload) Kind() string    { return "reload" }
func (Reloaded) Kind() string  { return "reloaded" }
func (Stop) Kind() string      { return "stop" }
func (GetStatus) Kind() string { return "get-status" }
func (Status) Kind() string    { return "status" }
