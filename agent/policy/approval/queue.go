// Package approval puts requests to a person.
package approval

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/policy/approval/notify"
	"clawagent/agent/policy/rule"
	"clawagent/agent/session"
	"clawagent/proto"
)

// listedFor is how long a request stays listed with no call waiting for it.
const listedFor = time.Hour

// keptOutcomes is how many settled requests a watcher can still learn the outcome of.
const keptOutcomes = 64

// A Queue holds the requests that await a person. A yes becomes a grant of the session's.
type Queue struct {
	write func(audit.Record) (uint64, error)

	mu        sync.Mutex
	dir       string     // where requests are kept for the next daemon, or ""
	requests  []*request // oldest first
	notices   []*posting
	notifiers []notify.Notifier
	watchers  map[chan struct{}]bool
	outcomes  []proto.Settled           // the last few
	runs      map[*session.Session]bool // those of webhooks
}

// NewQueue returns a queue that logs each answer with write.
func NewQueue(write func(audit.Record) (uint64, error)) *Queue {
	return &Queue{write: write, watchers: map[chan struct{}]bool{}, runs: map[*session.Session]bool{}}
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

// list adds a new request, within the limits. Like all that follows, it is called with mu held.
func (queue *Queue) list(q Question, shown proto.Approval) (*request, error) {
	family := slices.DeleteFunc(
		slices.Clone(queue.requests),
		func(r *request) bool { return r.Session.Root() != q.Session.Root() },
	)
	idle := slices.IndexFunc(family, func(r *request) bool { return r.waiters == 0 })
	if len(family) >= session.MaxApprovals && idle < 0 {
		return nil, fmt.Errorf(
			"this session has too many prompts open (the limit is %d); try again when one is answered", session.MaxApprovals)
	}
	if _, err := q.Session.Limits.Prompts.TryAcquire(1); err != nil {
		return nil, err
	}
	if len(family) >= session.MaxApprovals {
		queue.refuse(family[idle], "drop", errors.New("newer requests took its place"))
	}
	shown.ID = session.NewGrantID()
	shown.AskedAt = time.Now().Round(time.Second)
	r, err := queue.add(q, shown, rand.Text())
	if err == nil {
		queue.save(q.Session)
	}
	return r, err
}

// add lists a request, which counts as work of its session until it is settled.
func (queue *Queue) add(q Question, shown proto.Approval, seed string) (*request, error) {
	done, err := q.Session.Begin(q.Session.Limits.Approvals)
	if err != nil {
		return nil, err
	}
	prompt := promptFor(q.Session, shown)
	prompt.Seed = seed
	prompt.Answer = func(choice proto.Choice, by notify.By) error {
		_, err := queue.Answer(proto.Answer{ID: shown.ID, Choice: choice}, by)
		return err
	}
	r := &request{Question: q, shown: shown, posting: newPosting(prompt)}
	r.stale = time.AfterFunc(listedFor, func() {
		queue.mu.Lock()
		defer queue.mu.Unlock()
		if r.waiters == 0 {
			queue.refuse(r, "drop", errors.New("nobody answered"))
		}
	})
	stop := context.AfterFunc(q.Session.Context(), func() {
		queue.mu.Lock()
		defer queue.mu.Unlock()
		queue.refuse(r, "end", q.Session.Err())
	})
	r.release = func() { stop(); done() }
	queue.requests = append(queue.requests, r)
	queue.changed()
	return r, nil
}

func (queue *Queue) record(r *request, event string, effect rule.Effect, reason string, by notify.By) error {
	_, err := queue.write(audit.Record{
		Kind: audit.Approval, Session: r.Session.ID, Approval: r.shown.ID, Event: event, By: by.String(),
		Decision: effect.String(), Rule: r.Verdict.Rule, Reason: reason, Summary: r.Subject,
	})
	return err
}

// refuse settles a request that nobody has answered, unless it is settled already.
func (queue *Queue) refuse(r *request, event string, why error) {
	switch {
	case r.ctx.Err() != nil:
	case errors.Is(r.Session.Err(), session.ErrLeaving): // the next daemon lists it again
		queue.settle(r, session.ErrLeaving, "")
	default:
		_ = queue.record(r, event, rule.Deny, why.Error(), notify.By{}) // the answer is no either way
		queue.settle(r, why, unanswered[event])
	}
}

// unanswered has the outcome that a person is shown for each event of refuse.
var unanswered = map[string]string{
	"drop":    "withdrawn with no answer",
	"timeout": "denied, as nobody answered in time",
	"end":     "denied, as its session is over",
}

func (queue *Queue) settle(r *request, refusal error, outcome string) {
	queue.requests = slices.DeleteFunc(queue.requests, func(other *request) bool { return other == r })
	queue.save(r.Session)
	queue.outcomes = append(queue.outcomes, proto.Settled{ID: r.shown.ID, Outcome: outcome})
	queue.outcomes = queue.outcomes[max(0, len(queue.outcomes)-keptOutcomes):]
	r.refusal = refusal
	r.stale.Stop()
	r.takeDown(outcome, r.release)
	queue.changed()
}

// Settled says how a request ended, if that was not long ago.
func (queue *Queue) Settled(id string) proto.Settled {
	queue.mu.Lock()
	defer queue.mu.Unlock()
	if i := slices.IndexFunc(queue.outcomes, func(s proto.Settled) bool { return s.ID == id }); i >= 0 {
		return queue.outcomes[i]
	}
	return proto.Settled{ID: id}
}

func (queue *Queue) changed() {
	for watcher := range queue.watchers {
		select {
		case watcher <- struct{}{}:
		default:
		}
	}
}

// Watch counts the caller as a person who is attached, until it calls leave.
// The channel signals that Requests may have changed.
func (queue *Queue) Watch() (changes <-chan struct{}, leave func()) {
	watcher := make(chan struct{}, 1)
	queue.mu.Lock()
	defer queue.mu.Unlock()
	queue.watchers[watcher] = true
	return watcher, func() {
		queue.mu.Lock()
		defer queue.mu.Unlock()
		delete(queue.watchers, watcher)
	}
}

// Requests returns what awaits an answer, oldest first.
func (queue *Queue) Requests() (list []proto.Approval) {
	queue.mu.Lock()
	defer queue.mu.Unlock()
	for _, r := range queue.requests {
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
