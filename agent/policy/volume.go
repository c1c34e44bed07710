package policy

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/session"
)

// refill is how long it takes a session to get all of audit.session_limit back.
const refill = 2 * time.Hour

// volume meters what sessions write to the log.
type volume struct {
	bytes session.Quota
	mu    sync.Mutex
	full  map[string]time.Time // until when each family is refused
}

var errUnlogged = errors.New("refused, because the audit log cannot be written")

func unlogged(cause error) error {
	if errors.Is(cause, audit.ErrDisplaced) {
		return fmt.Errorf("%w: %w", errUnlogged, cause)
	}
	return fmt.Errorf("%w (%w); free some disk space", errUnlogged, cause)
}

func (p *Policy) logLimit() float64 { return float64(p.sessions.Config().Audit.SessionLimit) }

// write logs a record at the cost of s, which may be nil.
func (p *Policy) write(s *session.Session, record *audit.Record) (uint64, error) {
	p.charge(s, record)
	return p.log.Write(*record)
}

// charge makes a record fit for the log, and counts it against s.
func (p *Policy) charge(s *session.Session, record *audit.Record) {
	p.clean(record)
	p.volume.bytes.Use(s, float64(size(record)), p.logLimit()/refill.Seconds())
}

// admit refuses a session that has logged too much. It does so for a while, so
// that one record can stand for all the refusals.
func (p *Policy) admit(s *session.Session) error {
	const pause = time.Minute
	limit := p.logLimit()
	family := ""
	if s != nil {
		family = s.Root().ID
	}
	v := &p.volume
	over := v.bytes.Use(s, 0, limit/refill.Seconds()) >= limit
	v.mu.Lock()
	defer v.mu.Unlock()
	until, paused := v.full[family]
	paused = paused && time.Now().Before(until)
	if !over && !paused {
		return nil
	}
	err := fmt.Errorf(
		"%w: the session has used up its share of the audit log (audit.session_limit, %d KiB); wait a minute and send fewer requests",
		session.ErrBusy, int64(limit)>>10)
	if !paused {
		for id, until := range v.full {
			if time.Now().After(until) {
				delete(v.full, id)
			}
		}
		v.full[family] = time.Now().Add(pause)
		_, _ = p.Recorder.Write(audit.Record{
			Kind: audit.Session, Session: family, Event: "limit", Decision: config.Deny.String(), Rule: "audit.session_limit",
			Reason: err.Error(), Summary: "for a minute its requests are refused, and not logged one by one",
		})
	}
	return err
}

// Write masks and logs a record that is not a request, and returns its seq. What
// a session can cause at will is refused once it has used up its share of the log.
func (p *Policy) Write(record audit.Record) (uint64, error) {
	s := p.sessions.ByID(record.Session)
	if s == nil {
		return p.Recorder.Write(record)
	}
	if child := s.Parent != nil && (record.Event == "open" || record.Event == "end"); child ||
		record.Kind == audit.Hook {
		if err := p.admit(s); err != nil {
			return 0, err
		}
	}
	return p.write(s, &record)
}

// size is about the length of a record's line, and not much less.
func size(record *audit.Record) int {
	n := 250 + len(record.Rule)
	for _, text := range record.TextFields() {
		n += quotedSize(*text)
	}
	for _, text := range slices.Concat(record.Args, record.Ops) {
		n += quotedSize(text)
	}
	return n
}

func quotedSize(text string) int {
	n := len(text) + 3
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			n += 5 // JSON may escape it
		}
	}
	return n
}
