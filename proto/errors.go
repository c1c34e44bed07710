package proto

import "errors"

// Exit statuses that are clawagent's own, not a tool's.
const (
	StatusTimeout = 124 // the tool ran out of time
	StatusFailed  = 125 // no session, revoked, expired, backend down
	StatusRefused = 126 // refused by scope, rule or person
)

// An Error is the daemon's answer to a request that it did not carry out.
type Error struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Kind implements Message.
func (*Error) Kind() string { return "error" }

var (
	// ErrTooLarge means that a frame passed MaxFrame or MaxFiles.
	ErrTooLarge = errors.New("message is over the limit of 4 MiB and 16 descriptors; pass large input on stdin")
	// ErrBadProof means that a request was not signed by the session's token for this connection.
	ErrBadProof = errors.New(
		"the request does not carry this session's proof: it was altered, replayed, or signed with another session's token",
	)
	// ErrNoDaemon means that nothing listens on the socket.
	ErrNoDaemon = errors.New("the daemon is not running")
	// ErrNoSession means that the process was not started under claw-run.
	ErrNoSession = errors.New("not inside a session (CLAW_SOCK is not set); start the program with claw-run")
)

// Refusal returns an error with StatusRefused.
func Refusal(message string) *Error { return &Error{Status: StatusRefused, Message: message} }

// AsError gives err its wire form. The status is StatusFailed unless err wraps an *Error.
func AsError(err error) *Error {
	status := StatusFailed
	if e, ok := errors.AsType[*Error](err); ok {
		status = e.Status
	}
	return &Error{Status: status, Message: err.Error()}
}
