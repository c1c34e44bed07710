package policy

import (
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"clawagent/agent/audit"
	"clawagent/agent/policy/authority"
	"clawagent/agent/policy/rule"
	"clawagent/agent/session"
	"clawagent/proto"
)

// A Refusal is the no to a request. Its text is masked and safe to print.
type Refusal struct {
	Rule    string // what decided, as in the record
	message string
	cause   error
}

func (r *Refusal) Error() string { return r.message }

func (r *Refusal) Unwrap() error { return r.cause }

func (p *Policy) refusal(name string, cause error) *Refusal {
	return &Refusal{Rule: name, message: p.Printable(cause.Error()), cause: cause}
}

// Refuse logs a request that is turned down, and returns a *Refusal for its
// caller. Doors call it for requests too broken to Check. s may be nil.
func (p *Policy) Refuse(s *session.Session, record audit.Record, cause error) error {
	if s != nil {
		record.Session = s.ID
	}
	record.Decision = rule.Deny.String()
	record.Reason = cause.Error()
	if p.admit(s) == nil {
		_, _ = p.write(s, &record) // the answer is no either way
	}
	return p.refusal(record.Rule, cause)
}

// A Denial is the cause of a Refusal that the session's view decided on.
type Denial struct{ authority.Decision }

func (d *Denial) Error() string {
	switch {
	case d.Missing != nil:
		return d.Reason
	case d.Fixed:
		return d.Reason
	case d.OpenedOnly:
		return d.Summary() + "; the config has changed since, but that counts only for new sessions"
	}
	return d.Summary() + "; the user can change that rule in the config"
}

// Summary leaves out the cure.
func (d *Denial) Summary() string { return fmt.Sprintf("%s (rule %s)", d.Reason, d.Rule) }

// Unwrap gives the denial its exit status.
func (d *Denial) Unwrap() error { return proto.Refusal(d.Error()) }

// HTTPStatus returns the status that an HTTP request is answered with when Check fails.
func HTTPStatus(err error) int {
	_, ended := errors.AsType[*session.EndError](err)
	switch {
	case ended, errors.Is(err, session.ErrLeaving), proto.AsError(err).Status == proto.StatusRefused:
		return http.StatusForbidden
	case errors.Is(err, session.ErrBusy):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadGateway
}

// Recover keeps a panic from ending the daemon, and reports it. Each goroutine that handles what a session or
// its servers send must defer it, and close its connection in another deferred call. s may be nil.
func (p *Policy) Recover(s *session.Session) {
	if cause := recover(); cause != nil {
		p.Fault(s, fmt.Sprint(cause))
	}
}

// Fault reports a panic that has just been recovered from, in the audit log and with its stack in the daemon's.
func (p *Policy) Fault(s *session.Session, cause string) {
	if p.admit(s) != nil {
		return
	}
	record := audit.Record{
		Kind: audit.Session, Event: "fault", Decision: rule.Deny.String(), Rule: "fault",
		Reason: "clawagent failed and cut the connection (" + cause + "); please report it, with the daemon's log",
	}
	if s != nil {
		record.Session = s.ID
	}
	_, _ = p.write(s, &record)
	p.faults.Error().Str("session", record.Session).Bytes("stack", debug.Stack()).Msg(p.Printable(record.Reason))
}
