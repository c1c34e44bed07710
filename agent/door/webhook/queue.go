package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
	"clawagent/agent/session"
)

// A run is one accepted message. Its own goroutine takes it from the queue to its last record.
type run struct {
	state
	message []byte
	event   string // the sender's name for what happened, or ""
	store   store
	request uint64 // the seq of its first record
	ctx     context.Context
	stop    context.CancelCauseFunc
	turn    chan struct{} // closed when it may start
	done    chan struct{} // closed when its state is final

	// These are guarded by the door's mu.
	started bool
	config  *config.Config // in force when it started; nil if webhooks were off
	pid     int            // of its claw-run
	session *session.Session
}

// find is called with mu held.
func (d *Door) find(id string) *run {
	if i := slices.IndexFunc(d.runs, func(r *run) bool { return r.ID == id }); i >= 0 {
		return d.runs[i]
	}
	return nil
}

// submit accepts a run, unless it repeats an earlier one. It is on record and on disk before the caller hears of it.
func (d *Door) submit(r *run, record audit.Record) (duplicate bool, _ *refusal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed || d.config == nil {
		return false, turnedOff
	}
	record.Run = short(r.ID)
	record.Decision = rule.Allow.String()
	// A delivery that never got as far as a session has not run, and may be sent again.
	if earlier, err := d.store.load(r.ID); d.find(r.ID) != nil || err == nil && earlier.Session != "" {
		_ = d.Policy.Refuse(nil, record, errors.New("a repeat of an earlier delivery, so it is answered with that run"))
		return true, nil
	}
	w := d.config.Webhook
	if len(d.runs)-w.MaxParallel >= w.MaxQueue {
		return false, &refusal{
			status: http.StatusTooManyRequests,
			text: fmt.Sprintf("The queue is full: %d runs are unfinished (webhook.max_queue); try again later",
				len(d.runs)),
		}
	}
	r.store = d.store
	r.Status = running
	r.Queued = len(d.runs) >= w.MaxParallel
	r.Accepted = now()
	// This is not made from the run's id, since it shows in the list of processes.
	c := randomID()
	r.Conversation = fmt.Sprintf("%s-%s-4%s-8%s-%s", c[:8], c[8:12], c[13:16], c[17:20], c[20:])
	err := r.store.save(r.state)
	if err == nil {
		if r.request, err = d.Policy.Write(record); err != nil {
			r.store.remove(r.ID)
		}
	}
	if err != nil {
		return false, &refusal{
			http.StatusServiceUnavailable,
			"The run cannot be recorded; is the disk full? See `clawagent why`",
			err,
		}
	}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	r.turn = make(chan struct{})
	r.done = make(chan struct{})
	d.runs = append(d.runs, r)
	d.running.Go(func() { d.conduct(r) })
	d.advance()
	return false, nil
}

// advance starts the runs at the head of the queue. It is called with mu held.
func (d *Door) advance() {
	for i, r := range d.runs {
		if !r.started && (d.config == nil || i < d.config.Webhook.MaxParallel) {
			r.started = true
			r.config = d.config
			close(r.turn)
		}
	}
}

func (d *Door) conduct(r *run) {
	defer close(r.done)
	select {
	case <-r.turn:
	case <-r.ctx.Done():
	}
	var result *Result
	begun := time.Now()
	err := context.Cause(r.ctx)
	if err == nil {
		result, err = d.execute(r)
	}
	r.stop(nil)

	d.mu.Lock()
	defer d.mu.Unlock()
	r.Result = result
	r.end(err)
	d.conclude(r.store, r.state, audit.Record{Request: r.request, DurationMS: new(time.Since(begun).Milliseconds())})
	d.runs = slices.DeleteFunc(d.runs, func(other *run) bool { return other == r })
	d.advance()
	d.prune()
}

// conclude logs and saves a run's final state.
func (d *Door) conclude(s store, st state, record audit.Record) {
	st.Error = d.Policy.Known().Text(st.Error)
	record.Kind = audit.Webhook
	record.Event = "exit"
	record.Session = st.Session
	record.Agent = st.Agent
	record.Run = short(st.ID)
	record.Summary = fmt.Sprintf("run %s of %s: %s", record.Run, st.Agent, st.Status)
	record.Reason = st.Error
	record.Timeout = st.Status == timedOut
	if st.Result != nil {
		record.ExitCode = st.ExitCode
	}
	_, err := d.Policy.Write(record)
	err = errors.Join(err, s.save(st))
	if err != nil {
		d.Log.Error().Err(err).Str("run", record.Run).Msg("cannot record the end of a webhook run")
	}
}

// recover ends the runs that died with an earlier daemon.
func (d *Door) recover() {
	for _, st := range d.store.abandoned() {
		st.end(errStopped)
		d.conclude(d.store, st, audit.Record{})
	}
}

// Claim ties a new session to the run whose claw-run opened it, if there is one.
// From then on the run ends with the session, and a revoke waits for that.
func (d *Door) Claim(s *session.Session) {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.runs, func(r *run) bool { return r.pid == s.Owner.PID && r.session == nil })
	if i < 0 {
		return
	}
	r := d.runs[i]
	r.session = s
	d.Policy.Approvals.MarkRun(s)
	r.Session = s.ID
	r.Queued = false
	if err := r.store.save(r.state); err != nil {
		r.stop(err)
	}
	release, err := s.Begin(s.Limits.WebhookRuns)
	go func() {
		if err == nil {
			defer release()
		}
		<-s.Context().Done()
		// A claw-run that closes its own session is waiting for us, and must not be waited for.
		if why := endingOf(s); why != nil {
			r.stop(why)
			<-r.done
		}
	}()
}

func endingOf(s *session.Session) error {
	switch err := s.Err(); {
	case errors.Is(err, session.Revoked):
		return errRevoked
	case errors.Is(err, session.Expired):
		return errTimeout
	}
	return nil
}

// RevokeWaiting ends the runs that have no session yet, and returns when their state says so.
func (d *Door) RevokeWaiting() {
	d.mu.Lock()
	waiting := slices.DeleteFunc(slices.Clone(d.runs), func(r *run) bool { return r.session != nil })
	for _, r := range waiting {
		r.stop(errRevoked)
	}
	d.mu.Unlock()
	for _, r := range waiting {
		<-r.done
	}
}
