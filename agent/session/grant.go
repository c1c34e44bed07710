package session

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"time"

	"clawagent/agent/policy/authority"
	"clawagent/internal/sys"
	"clawagent/proto"
)

// maxGrants bounds a session's grants, each of which may hold a config.
const maxGrants = 1024

// A Grant is a person's yes to one session, with who gave it and for how long. It is either
// a right beside the profile or, if Approval is set, the answer to a rule that asks.
type Grant struct {
	authority.Grant
	Approval *Approval
	By       string
	session  string        // the one that it was given to, with which it ends; those around a child hold a right too
	deadline time.Duration // since boot; zero for the rest of the session
}

// An Approval is a yes to one request once, or else to the rules that asked about it.
type Approval struct {
	Rule    string `json:"rule"`
	Key     []byte `json:"key"` // the same only for the very same request
	Once    bool   `json:"once"`
	Tainted bool   `json:"tainted"` // whether the person was told so
	Subject string `json:"subject"` // for the log
	Summary string `json:"summary"` // for the list of grants
	authority.Extent
}

// Approve keeps a yes to a question that was judged under a view. A span of zero is the rest of the session.
func (s *Session) Approve(id string, view *authority.View, a Approval, span time.Duration) {
	g := Grant{Grant: authority.Grant{ID: id, Config: view.Config()}, Approval: &a, session: s.ID}
	if span > 0 {
		g.deadline = s.table.now() + span
	}
	s.change(func(*state) { s.grants = append(s.grants, g) })
}

// UseUp ends a grant for once, and reports whether it was still there. It is off the disk before
// it is used, so that a crash cannot bring it back.
func (s *Session) UseUp(id string) (found bool) {
	s.change(func(*state) {
		before := len(s.grants)
		s.grants = slices.DeleteFunc(s.grants, func(g Grant) bool { return g.ID == id })
		found = len(s.grants) < before
	})
	return found
}

// Grants returns those in force, oldest first. An approval lapses with its time, and with a taint
// that the person was not told of.
func (s *Session) Grants() []Grant {
	tainted := s.Tainted()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grants = slices.DeleteFunc(s.grants, func(g Grant) bool {
		return g.Approval != nil && (tainted && !g.Approval.Tainted || g.deadline != 0 && g.deadline <= s.table.now())
	})
	return slices.Clone(s.grants)
}

// Describe returns one of the session's grants as it is listed.
func (s *Session) Describe(g Grant) proto.ApprovalGrant {
	listed := proto.ApprovalGrant{ID: g.ID, Session: s.ID, Rule: g.String(), Summary: "by " + g.By}
	if a := g.Approval; a != nil {
		listed.Rule, listed.Once, listed.Summary = a.Rule, a.Once, a.Summary
	}
	if g.deadline != 0 {
		listed.ExpiresAt = time.Now().Add(g.deadline - s.table.now()).Round(time.Second)
	}
	return listed
}

// NewGrantID returns an id for a grant, or for the request that may lead to one.
func NewGrantID() string {
	var id [4]byte
	_, _ = rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// Withdraw ends a grant, and returns when all that was open under it has stopped. It reports whether there was one.
func (t *Table) Withdraw(id, why string) bool {
	isIt := func(g Grant) bool { return g.ID == id }
	t.swapping.Lock()
	var holder *Session
	var ended Grant
	for _, s := range t.All() {
		s.mu.Lock()
		if i := slices.IndexFunc(s.grants, isIt); i >= 0 {
			holder = s
			ended = s.grants[i]
			s.grants = slices.Delete(s.grants, i, i+1)
		}
		s.mu.Unlock()
	}
	if holder == nil {
		t.swapping.Unlock()
		return false
	}
	family := holder.recomputeFamily()
	t.swapping.Unlock()
	settle(family)
	if t.OnWithdraw != nil {
		t.OnWithdraw(holder, ended, why)
	}
	return true
}

const holderEnded = "the child session that it was for has ended"

// lapse withdraws a right given to this session when its time is up, or at once if it cannot be timed.
// If the session ends first, those around it lose the grant then.
func (s *Session) lapse(g Grant) {
	if g.Approval != nil || g.deadline == 0 && s.Parent == nil {
		return
	}
	go func() {
		if g.deadline == 0 {
			<-s.ctx.Done()
		} else {
			_ = sys.Sleep(s.ctx, g.deadline-s.table.now())
		}
		if s.Err() == nil {
			s.table.Withdraw(g.ID, "its time was up")
		} else if s.Root().Err() == nil {
			s.table.Withdraw(g.ID, holderEnded)
		}
	}()
}

// lapseRestored has each restored grant end as it would have under the last daemon.
func (t *Table) lapseRestored() {
	for _, root := range t.where(func(s *Session) bool { return s.Parent == nil }) {
		for _, g := range root.Grants() {
			if holder := t.ByID(cmp.Or(g.session, root.ID)); holder != nil {
				holder.lapse(g)
			} else {
				t.Withdraw(g.ID, holderEnded)
			}
		}
	}
}
