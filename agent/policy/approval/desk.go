// Package approval puts requests to a person, and remembers what they granted.
package approval

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/policy/approval/notify"
	"clawagent/agent/session"
	"clawagent/proto"
)

// Limits for a session and its children together. Prompts that were approved do not count towards the rate.
const (
	maxListed   = 10
	maxPrompts  = 30
	promptEvery = 20 * time.Second // how fast they come back
)

// listedFor is how long a request stays listed with no call waiting for it.
const listedFor = time.Hour

// keptOutcomes is how many settled requests a watcher can still learn the outcome of.
const keptOutcomes = 64

// A Desk holds the requests that await a person, and the grants in force.
type Desk struct {
	write   func(audit.Record) (uint64, error)
	prompts session.Quota

	mu        sync.Mutex
	dir       string     // where requests and grants are kept for the next daemon, or ""
	requests  []*request // oldest first
	grants    []*grant
	notices   []*posting
	notifiers []notify.Notifier
	watchers  map[chan struct{}]bool
	outcomes  []proto.Settled           // the last few
	runs      map[*session.Session]bool // those of webhooks
}

// NewDesk returns a desk that logs each answer with write.
func NewDesk(write func(audit.Record) (uint64, error)) *Desk {
	return &Desk{write: write, watchers: map[chan struct{}]bool{}, runs: map[*session.Session]bool{}}
}

// A request is a listed question. Calls that ask the same share one.
type request struct {
	Question
	shown proto.Approval
	*posting

	waiters int
	kept    bool        // a caller was told that it stays listed
	stale   *time.Timer // runs while nothing waits
	refusal error       // once it is settled: nil if it was approved
	release func()
}

// spend counts one more prompt against a session. Like all that follows, it is called with mu held.
func (d *Desk) spend(s *session.Session) error {
	if d.countPrompts(s, 0) > maxPrompts-1 {
		return fmt.Errorf(
			"this session has raised too many prompts (the limit is %d, then one every %s); stop, and tell the user what you need",
			maxPrompts, promptEvery)
	}
	d.countPrompts(s, 1)
	return nil
}

func (d *Desk) countPrompts(s *session.Session, n float64) float64 {
	return d.prompts.Use(s, n, 1/promptEvery.Seconds())
}

// list adds a new request, within the limits.
func (d *Desk) list(q Question, shown proto.Approval) (*request, error) {
	family := slices.DeleteFunc(
		slices.Clone(d.requests),
		func(r *request) bool { return r.Session.Root() != q.Session.Root() },
	)
	idle := slices.IndexFunc(family, func(r *request) bool { return r.waiters == 0 })
	if len(family) >= maxListed && idle < 0 {
		return nil, fmt.Errorf(
			"this session has too many prompts open (the limit is %d); try again when one is answered", maxListed)
	}
	if err := d.spend(q.Session); err != nil {
		return nil, err
	}
	if len(family) >= maxListed {
		d.refuse(family[idle], "drop", errors.New("newer requests took its place"))
	}
	shown.ID = newID()
	shown.AskedAt = time.Now().Round(time.Second)
	r, err := d.add(q, shown, rand.Text())
	if err == nil {
		d.save(q.Session)
	}
	return r, err
}

func newID() string {
	var id [4]byte
	_, _ = rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// add lists a request, which counts as work of its session until it is settled.
func (d *Desk) add(q Question, shown proto.Approval, seed string) (*request, error) {
	done, err := q.Session.Begin("approval", maxListed)
	if err != nil {
		return nil, err
	}
	prompt := promptFor(q.Session, shown)
	prompt.Seed = seed
	prompt.Answer = func(choice proto.Choice, by notify.By) error {
		_, err := d.Answer(proto.Answer{ID: shown.ID, Choice: choice}, by)
		return err
	}
	r := &request{Question: q, shown: shown, posting: newPosting(prompt)}
	r.stale = time.AfterFunc(listedFor, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if r.waiters == 0 {
			d.refuse(r, "drop", errors.New("nobody answered"))
		}
	})
	stop := context.AfterFunc(q.Session.Context(), func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.refuse(r, "end", q.Session.Err())
	})
	r.release = func() { stop(); done() }
	d.requests = append(d.requests, r)
	d.changed()
	return r, nil
}

func (d *Desk) record(r *request, event string, effect config.Effect, reason string, by notify.By) error {
	_, err := d.write(audit.Record{
		Kind: audit.Approval, Session: r.Session.ID, Approval: r.shown.ID, Event: event, By: by.String(),
		Decision: effect.String(), Rule: r.Verdict.Rule, Reason: reason, Summary: r.Subject,
	})
	return err
}

// refuse settles a request that nobody has answered, unless it is settled already.
func (d *Desk) refuse(r *request, event string, why error) {
	switch {
	case r.ctx.Err() != nil:
	case errors.Is(r.Session.Err(), session.ErrLeaving): // the next daemon lists it again
		d.settle(r, session.ErrLeaving, "")
	default:
		_ = d.record(r, event, config.Deny, why.Error(), notify.By{}) // the answer is no either way
		d.settle(r, why, unanswered[event])
	}
}

// unanswered has the outcome that a person is shown for each event of refuse.
var unanswered = map[string]string{
	"drop":    "withdrawn with no answer",
	"timeout": "denied, as nobody answered in time",
	"end":     "denied, as its session is over",
}

func (d *Desk) settle(r *request, refusal error, outcome string) {
	d.requests = slices.DeleteFunc(d.requests, func(other *request) bool { return other == r })
	d.save(r.Session)
	d.outcomes = append(d.outcomes, proto.Settled{ID: r.shown.ID, Outcome: outcome})
	d.outcomes = d.outcomes[max(0, len(d.outcomes)-keptOutcomes):]
	r.refusal = refusal
	r.stale.Stop()
	r.takeDown(outcome, r.release)
	d.changed()
}

// Settled says how a request ended, if that was not long ago.
func (d *Desk) Settled(id string) proto.Settled {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i := slices.IndexFunc(d.outcomes, func(s proto.Settled) bool { return s.ID == id }); i >= 0 {
		return d.outcomes[i]
	}
	return proto.Settled{ID: id}
}

func (d *Desk) changed() {
	for watcher := range d.watchers {
		select {
		case watcher <- struct{}{}:
		default:
		}
	}
}

// Watch counts the caller as a person who is attached, until it calls leave.
// The channel signals that Requests may have changed.
func (d *Desk) Watch() (changes <-chan struct{}, leave func()) {
	watcher := make(chan struct{}, 1)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watchers[watcher] = true
	return watcher, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.watchers, watcher)
	}
}

// Requests returns what awaits an answer, oldest first.
func (d *Desk) Requests() (list []proto.Approval) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.requests {
		list = append(list, r.info())
	}
	return list
}

func (r *request) info() proto.Approval {
	info := r.shown
	info.Waiting = r.waiters > 0
	info.Outdated = r.outdated()
	return info
}
