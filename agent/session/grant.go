package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"clawagent/agent/policy/authority"
	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// maxGrants bounds a session's grants, each of which may hold a config.
const maxGrants = 1024

// A Grant is a right beside the profile, with who gave it and for how long.
type Grant struct {
	authority.Grant
	By       string
	session  string        // the one that it was given to, with which it ends; those around a child hold it too
	deadline time.Duration // since boot; zero for the rest of the session
}

// An Amendment gives rights to a live session.
type Amendment struct {
	Rights []authority.Resource
	For    time.Duration // zero is the rest of the session
	By     string
	// ID is set for a yes to a prompt. Such a grant takes no connect_to or allow_private from a later config.
	ID string
	// Log is called for each grant before any is in force. Its error stops them all.
	Log func(Grant) error
}

// A Follower brings a door in line with the session's view. It returns the rights that it could not serve.
type Follower func() map[authority.Resource]error

// Follow has follow called after each change of the session's view and at its end, before whatever caused that returns.
func (s *Session) Follow(follow Follower) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers = append(s.followers, follow)
}

// Refresh runs the session's followers although nothing has changed.
func (s *Session) Refresh() { _ = s.follow(nil) }

// follow returns why any of the given rights is not served.
func (s *Session) follow(rights []authority.Resource) (err error) {
	s.mu.Lock()
	followers := slices.Clone(s.followers)
	s.mu.Unlock()
	for _, follow := range followers {
		failed := follow()
		for _, right := range rights {
			err = errors.Join(err, failed[right])
		}
	}
	return err
}

// Amend gives the session all of some rights, or none. Those around a child
// get them too, since a child never has more than its parent.
func (s *Session) Amend(a Amendment) ([]Grant, error) {
	t := s.table
	t.swapping.Lock()
	grants, err := s.grant(a)
	family := s.recomputeFamily()
	t.swapping.Unlock()
	if err != nil {
		return nil, err
	}
	var rights []authority.Resource
	for _, g := range grants {
		rights = append(rights, g.Resource)
	}
	for _, member := range family {
		member.save()
		err = errors.Join(err, member.follow(rights))
	}
	if err != nil {
		for _, g := range grants {
			t.Withdraw(g.ID, "it could not be served")
		}
		return nil, err
	}
	for _, g := range grants {
		s.lapse(g)
	}
	return grants, nil
}

// grant is called with swapping held.
func (s *Session) grant(a Amendment) ([]Grant, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	now := s.table.Config()
	var grants []Grant
	for holder := s; holder != nil; holder = holder.Parent {
		if len(holder.Grants())+len(a.Rights) > maxGrants {
			return nil, fmt.Errorf("a session may have %d grants; withdraw some, or use a pattern", maxGrants)
		}
		var err error
		if a.Rights, err = holder.View().Scope.Admit(now, holder.Profile, a.Rights); err != nil {
			return nil, err
		}
	}
	for _, right := range a.Rights {
		g := Grant{Grant: authority.Grant{ID: a.ID, Resource: right}, By: a.By, session: s.ID}
		if a.ID == "" {
			g.ID = newGrantID()
			g.Config = now
		}
		if a.For > 0 {
			g.deadline = s.table.now() + a.For
		}
		if err := a.Log(g); err != nil {
			return nil, err
		}
		grants = append(grants, g)
	}
	for holder := s; holder != nil; holder = holder.Parent {
		holder.mu.Lock()
		holder.grants = append(holder.grants, grants...)
		holder.mu.Unlock()
	}
	return grants, nil
}

func newGrantID() string {
	var id [4]byte
	_, _ = rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// recomputeFamily is called with swapping held.
func (s *Session) recomputeFamily() []*Session {
	family := s.table.where(func(other *Session) bool { return other.Root() == s.Root() })
	for _, member := range family {
		member.recompute(s.table.Config())
	}
	return family
}

// Grants returns the session's grants, oldest first.
func (s *Session) Grants() []Grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.grants)
}

// Describe returns one of the session's grants as it is listed.
func (s *Session) Describe(g Grant) proto.ApprovalGrant {
	listed := proto.ApprovalGrant{ID: g.ID, Session: s.ID, Rule: g.String(), Summary: "by " + g.By}
	if g.deadline != 0 {
		listed.ExpiresAt = time.Now().Add(g.deadline - s.table.now()).Round(time.Second)
	}
	return listed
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

// lapse withdraws a grant to this session when its time is up, or at once if it cannot be timed.
// If the session ends first, those around it lose the grant then.
func (s *Session) lapse(g Grant) {
	if g.deadline == 0 && s.Parent == nil {
		return
	}
	go func() {
		if g.deadline == 0 {
			<-s.ctx.Done()
		} else {
			s.sleep(g.deadline - s.table.now())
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

// launchGrants turns claw-run's flags into grants. A child's must lie within its parent's rights.
func (t *Table) launchGrants(open proto.Open, profile string, scope authority.Scope, parent *Session) ([]Grant, error) {
	rights := slices.Concat(
		authority.Resources(authority.EgressKind, open.Egress),
		authority.Resources(authority.PortKind, open.Ports),
		authority.Resources(authority.PublishKind, open.Publish),
		authority.Resources(authority.ReadKind, open.Read),
		authority.Resources(authority.WriteKind, open.Write),
	)
	if len(rights) > maxGrants {
		return nil, fmt.Errorf("a session may be given %d rights by flags; list them in the profile", maxGrants)
	}
	rights, err := scope.Admit(t.Config(), profile, rights)
	if err != nil {
		return nil, err
	}
	var grants []Grant
	for _, right := range rights {
		if parent != nil && !parent.View().Scope.Has(right) {
			return nil, beyond(parent, right)
		}
		grants = append(grants, Grant{Grant: authority.Grant{ID: newGrantID(), Resource: right}, By: "claw-run's flags"})
	}
	return grants, nil
}

func beyond(parent *Session, right authority.Resource) error {
	cure := authority.AllowHint(parent.ID, right)
	if right.IsFolder() {
		cure = "Start the parent with that flag"
	}
	return proto.Refusal(fmt.Sprintf("--%s: a child session cannot have more than its parent. %s", right, cure))
}

// Decline remembers, for the whole family, that a person said no to a host.
func (s *Session) Decline(host string) {
	root := s.Root()
	s.table.swapping.Lock()
	root.mu.Lock()
	root.state.Declined = append(root.state.Declined, host)
	root.mu.Unlock()
	root.recomputeFamily()
	s.table.swapping.Unlock()
	root.save()
}

// sleep waits, also through a suspend, until some time has passed or the session has ended.
func (s *Session) sleep(span time.Duration) {
	timer, err := newTimer()
	if err != nil {
		return
	}
	defer timer.Close()
	left := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(span, 1)))}
	if unix.TimerfdSettime(proto.Descriptor(timer), 0, &left, nil) == nil {
		defer context.AfterFunc(s.ctx, func() { _ = timer.Close() })()
		_, _ = timer.Read(make([]byte, 8))
	}
}
