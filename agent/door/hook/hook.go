// Package hook is the door for agents' hooks. It has each tool call classified and checked, and its result scanned.
package hook

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/gate"
	"clawagent/agent/policy"
	"clawagent/agent/policy/authority"
	"clawagent/agent/policy/rule"
	"clawagent/agent/session"
	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/worker"
)

// ownLife is how long links to clawagent's own files are taken to stay as they are.
const ownLife = 10 * time.Second

// A Door answers hook calls.
type Door struct {
	Policy *policy.Policy
	// Own lists the files that a session's calls must not change. Those with Hide may not be read either.
	Own func(*session.Session) []proto.Guard
}

// An Attachment is the door's state for one session.
type Attachment struct {
	*Door
	session *session.Session
	family  *family
	worker  *worker.Worker // runs the engine
	heard   atomic.Bool    // a hook has called

	mu      sync.Mutex
	own     []proto.Guard
	view    *authority.View // that own was listed under
	made    time.Time
	started []string // the agent hosts that have run
}

// A family shares what it remembers, as it shares its taint.
type family struct {
	mu      sync.Mutex
	memory  gate.Memory
	tainted bool // at the last look
}

// Attach starts serving a session until it ends. A child gives its parent's attachment.
func (d *Door) Attach(s *session.Session, parent *Attachment) *Attachment {
	a := &Attachment{Door: d, session: s, family: new(family)}
	if parent != nil {
		a.family = parent.family
	}
	a.worker = worker.New(worker.Spec{Root: s.Sandbox().Root, Unconfined: s.Root().Launcher == proto.None})
	context.AfterFunc(s.Context(), a.worker.Close)
	return a
}

// remember adds to the family's memory, and returns all of it. An untaint since the last call has wiped it.
func (a *Attachment) remember(more gate.Memory) gate.Memory {
	f := a.family
	f.mu.Lock()
	defer f.mu.Unlock()
	tainted := a.session.Tainted()
	if f.tainted && !tainted {
		f.memory = gate.Memory{}
	}
	f.tainted = tainted
	f.memory = f.memory.With(more)
	return f.memory
}

func (a *Attachment) request(h proto.Hook) request {
	s := a.session
	a.mu.Lock()
	defer a.mu.Unlock()
	if view := s.View(); a.view != view || time.Since(a.made) > ownLife {
		a.own = a.Own(s)
		a.view = view
		a.made = time.Now()
	}
	return request{
		Hook: h, Home: userdir.Home(), Workspace: s.Workspace, Memory: a.remember(gate.Memory{}),
		Listed: a.view.GatePaths(), Own: a.own, AsOf: a.made.UnixNano(),
	}
}

// Hook decides on a tool call, or scans its result. ctx ends when the caller stops waiting.
func (a *Attachment) Hook(ctx context.Context, pid int, h proto.Hook) proto.Verdict {
	s := a.session
	record := audit.Record{Kind: audit.Hook, Agent: h.Host, Tool: h.Tool, Cwd: h.Dir, CallerPID: pid}
	done, err := s.Begin(s.Limits.HookCalls)
	if err != nil {
		return a.refuse(record, "session", err)
	}
	defer done()
	r := a.request(h)
	if h.After {
		return a.result(ctx, r, record)
	}
	call, err := assessJob.Run(ctx, a.worker, r)
	if err != nil {
		return a.refuse(record, "deny-unreadable", fmt.Errorf("this call cannot be checked, because %w; try again, or write it another way", err))
	}
	call.FindSecrets(a.Policy.Known().Contains)
	record.Summary = call.Summary
	record.Classes = call.Classes()
	act := authority.Hook{Call: call, Suspect: r.Memory.SawSuspect()}
	if would := s.View().Observed(act, s.Tainted()); would.Effect != rule.Allow && !call.Fixed() {
		record.Reason = fmt.Sprintf("observe mode: would %s: %s", would.Effect, would.Reason)
	}
	err = a.check(ctx, policy.Request{Act: act, Record: record, HostAsks: h.CanAsk, Exact: call.Exact(h.Input)})
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		verdict := proto.Verdict{Effect: rule.Deny.String(), Rule: refusal.Rule, Reason: refusal.Error()}
		// No rule can be changed to allow such a call, so the usual advice is left out.
		if denial, ok := errors.AsType[*policy.Denial](err); ok && call.Fixed() {
			verdict.Reason = a.Policy.Printable(denial.Summary())
		}
		return verdict
	}
	a.remember(gate.Memory{Recent: call.Notes})
	if host, ok := errors.AsType[*policy.AskHost](err); ok {
		return proto.Verdict{
			Effect:   rule.Ask.String(),
			Rule:     host.Rule,
			Reason:   a.Policy.Printable(host.Reason),
			Approval: host.Approval,
		}
	}
	return proto.Verdict{Effect: rule.Allow.String()}
}

func (a *Attachment) refuse(record audit.Record, name string, cause error) proto.Verdict {
	return proto.Verdict{Effect: rule.Deny.String(), Rule: name, Reason: a.Policy.Refuse(a.session, record, cause).Error()}
}

// check holds no permit, since the call is the host's to make.
func (a *Attachment) check(ctx context.Context, r policy.Request) error {
	permit, err := a.Policy.Check(ctx, a.session, r)
	if err == nil {
		permit.Release()
	}
	return err
}
