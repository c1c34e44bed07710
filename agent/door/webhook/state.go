package webhook

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"time"

	"clawagent/internal/printable"
)

const (
	stateVersion = 1
	idBytes      = 16
)

type status string

const (
	running     status = "running" // also while queued: older clients take anything else for finished
	completed   status = "completed"
	failed      status = "failed"
	timedOut    status = "timeout"
	revoked     status = "revoked"
	interrupted status = "interrupted"
)

// An ending is why a run did not finish by itself.
type ending struct {
	status status
	text   string
}

func (e *ending) Error() string { return e.text }

var (
	errRevoked = &ending{revoked, "the run was revoked"}
	errTimeout = &ending{timedOut, "the run's time ran out; raise webhook.timeout or the profile's ttl"}
	errStopped = &ending{interrupted, "the daemon stopped before the run finished; send the message again"}
	errUnsaved = &ending{interrupted, "the run is over, but its result could not be saved; free some disk space"}
)

// state is a run's file, and the answer to a poll. docs/webhooks.md describes the fields.
type state struct {
	Version      int       `json:"version"`
	ID           string    `json:"shimRunId"`
	Agent        string    `json:"agentId"`
	Status       status    `json:"status"`
	Queued       bool      `json:"queued,omitempty"`
	Session      string    `json:"session,omitempty"`
	Conversation string    `json:"conversationId,omitempty"`
	Accepted     time.Time `json:"acceptedAt,omitzero"`
	Finished     time.Time `json:"finishedAt,omitzero"`
	Error        string    `json:"error,omitempty"`
	*Result
}

// A Result is what a run's command left. It is exported only so that encoding/json can fill it in.
type Result struct {
	ExitCode  *int            `json:"exitCode"`
	JSON      json.RawMessage `json:"openclaw"`
	Stdout    string          `json:"stdout,omitempty"` // if it is not JSON
	Stderr    string          `json:"stderr"`
	Truncated bool            `json:"truncated,omitempty"`
}

// end sets the final status. An error that is no ending is a failure to start.
func (st *state) end(err error) {
	st.Queued = false
	st.Finished = now()
	if e, ok := errors.AsType[*ending](err); ok {
		st.Status = e.status
		st.Error = e.text
	} else if err != nil {
		st.Status = failed
		st.Error = "spawn failed: " + err.Error()
	} else {
		st.Status = st.outcome()
	}
}

func (r *Result) outcome() status {
	if r != nil && r.ExitCode != nil && *r.ExitCode == 0 {
		return completed
	}
	return failed
}

func (st state) encode() []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	st.Version = stateVersion
	_ = encoder.Encode(st) // JSON was checked when it was set
	return printable.JSON(text.Bytes())
}

// decode also reads openclaw-agent-shim's files, which have no version or status.
func decode(text []byte) (st state, err error) {
	if err := json.Unmarshal(text, &st); err != nil {
		return st, err
	}
	if st.Version > stateVersion {
		return st, errors.New("a newer clawagent wrote it; upgrade")
	} else if st.Status == "" {
		st.Status = st.outcome()
	}
	return st, nil
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

func randomID() string {
	var id [idBytes]byte
	_, _ = rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func validID(id string) bool {
	raw, err := hex.DecodeString(id)
	return err == nil && len(raw) == idBytes
}

// short is as much of a run's id as may be shown: all of it would give away the result.
func short(id string) string { return id[:8] }
