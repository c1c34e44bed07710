package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/policy/authority"
	"clawagent/internal/atomicfile"
	"clawagent/internal/peer"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

// maxFamily bounds a session and its children together.
const maxFamily = 32

// A Table holds every session whose claw-run is still there, ended or not.
type Table struct {
	// OnWithdraw, if set, is told of each grant that has ended before its session.
	OnWithdraw func(s *Session, g Grant, why string)

	dir      string // where state is kept for the next daemon
	onEnd    func(*Session)
	now      func() time.Duration
	newDraft func(path string, content []byte) (*atomicfile.Draft, error)
	config   atomic.Pointer[config.Config]

	// swapping is held while views are computed, so that no session opens under a config that is being replaced.
	swapping sync.Mutex
	leaving  bool // no session opens any more

	mu       sync.Mutex
	sessions []*Session // oldest first, so a parent is before its children
}

// NewTable returns an empty table. It calls onEnd when a session has ended and its work has stopped.
func NewTable(dir string, c *config.Config, onEnd func(*Session)) *Table {
	t := &Table{dir: dir, onEnd: onEnd, now: uptime, newDraft: atomicfile.NewDraft}
	t.config.Store(c)
	return t
}

// Config returns the config in force. It is for the daemon's own use: a door asks the session's view.
func (t *Table) Config() *config.Config { return t.config.Load() }

// Configure puts a config in force. It returns when all that lost its right has stopped.
func (t *Table) Configure(c *config.Config) {
	t.swapping.Lock()
	t.config.Store(c)
	sessions := t.All()
	for _, s := range sessions {
		s.recompute(c)
	}
	t.swapping.Unlock()
	settle(sessions)
}

// settle follows a change of views: it cuts what lost its right, saves the sessions, and waits.
func settle(sessions []*Session) {
	var stopped []chan struct{}
	for _, s := range sessions {
		stopped = append(stopped, s.cut()...)
	}
	for _, s := range sessions {
		s.save()
	}
	for _, act := range stopped {
		<-act
	}
	for _, s := range sessions {
		s.Refresh()
	}
}

// Open starts a session for the claw-run that is owner. A child has a parent.
func (t *Table) Open(open proto.Open, owner peer.ID, parent *Session) (*Session, proto.Token, error) {
	token := newToken()
	facts := Facts{
		ID:        token.Session(),
		Name:      open.Name,
		Profile:   open.Profile,
		Owner:     owner,
		Launcher:  open.Launcher,
		Workspace: open.Workspace,
		Guards:    open.Guards,
		Renew:     open.Renew,
		SharesNet: open.ShareNet || open.Launcher == proto.None,
		Proof:     token.Derive(proofPurpose),

		LastingPlaceholders: true,
	}
	if parent == nil { // a child could choose where its tools find their libraries
		facts.WorkspaceAt = open.WorkspaceAt
	} else {
		facts.ParentID = parent.ID
		facts.Profile = cmp.Or(open.Profile, parent.Profile)
		facts.Guards = parent.Guards
	}
	s, err := t.open(facts, open, parent)
	if err == nil && open.Tainted {
		s.SetTainted(true)
	}
	return s, token, err
}

func newToken() proto.Token {
	var id [6]byte
	var random [32]byte
	_, _ = rand.Read(id[:])
	_, _ = rand.Read(random[:])
	return proto.NewToken(hex.EncodeToString(id[:]), random)
}

func (t *Table) open(facts Facts, open proto.Open, parent *Session) (*Session, error) {
	t.swapping.Lock()
	defer t.swapping.Unlock()
	if t.leaving {
		return nil, ErrLeaving
	}
	now := t.Config()
	if facts.Profile == "" {
		chosen, err := profileFor(now, cmp.Or(facts.Workspace, open.Dir))
		if err != nil {
			return nil, err
		}
		facts.Profile = chosen
	}
	profile, ok := now.Profiles[facts.Profile]
	if !ok {
		return nil, fmt.Errorf("there is no profile %q in %s; pass --profile with one of: %s",
			facts.Profile, now.Path, strings.Join(config.Names(now.Profiles), ", "))
	}
	facts.TTL = time.Duration(profile.TTL)
	if open.TTL > 0 {
		facts.TTL = min(facts.TTL, open.TTL)
	}
	if err := t.admit(&facts, parent); err != nil {
		return nil, err
	}
	offered := authority.ScopeOf(profile)
	if parent != nil {
		offered = offered.Intersect(parent.View().Scope)
		offered.Publish = nil // those ports lead to the parent, unless a flag passes one on
	}
	scope, err := offered.Only(open.Tools, open.Routes)
	if err != nil {
		return nil, err
	}
	grants, err := t.launchGrants(open, facts.Profile, scope, parent)
	if err != nil {
		return nil, err
	}
	s, err := t.add(state{Facts: facts, Scope: scope, Deadline: t.now() + facts.TTL}, grants, now, parent)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claimed = true
	return s, nil
}

func (t *Table) admit(f *Facts, parent *Session) error {
	switch {
	case f.Name != "" && !config.ValidName(f.Name):
		return errors.New("a session's name may hold only letters, digits and . _ -; choose another")
	case f.Workspace != "" && (!filepath.IsAbs(f.Workspace) || filepath.Clean(f.Workspace) != f.Workspace):
		return errors.New("the workspace must be a clean, absolute path")
	case !slices.Contains([]proto.Launcher{proto.Default, proto.Firejail, proto.Bwrap, proto.None}, f.Launcher):
		return fmt.Errorf("unknown launcher %q", f.Launcher)
	case len(t.where(func(s *Session) bool { return s.Owner == f.Owner })) > 0:
		return errors.New("this process already has a session; run another claw-run")
	case parent == nil:
		return nil
	case parent.Launcher == proto.Firejail || f.Launcher == proto.Firejail || f.Launcher == proto.None:
		return proto.Refusal(
			"a child session needs a PID namespace of its own, and none can be made under or by firejail, or with --sandbox=none; use the default sandbox for both",
		)
	case len(t.where(func(s *Session) bool { return s.Root() == parent.Root() })) >= maxFamily:
		return fmt.Errorf("a session may have %d child sessions at a time; end one first", maxFamily-1)
	case f.Workspace != "" && !guard.Within(f.Workspace, parent.Workspace):
		f.Workspace = "" // its tools get none
	}
	return parent.Err()
}

// add is called with swapping held.
func (t *Table) add(st state, grants []Grant, opened *config.Config, parent *Session) (*Session, error) {
	timer, err := newTimer()
	if err != nil {
		return nil, err
	}
	s := &Session{
		Facts:  st.Facts,
		Parent: parent,
		opened: opened,
		table:  t,
		family: newTally(),
		state:  st,
		grants: grants,
		timer:  timer,
		ended:  make(chan struct{}),
		busy:   map[string]int{},
		holds:  map[*Hold]struct{}{},
	}
	ctx := context.Background()
	if parent != nil {
		ctx = parent.ctx
		s.opened = parent.opened
		s.family = parent.family
	}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.recompute(t.Config())
	t.mu.Lock()
	t.sessions = append(t.sessions, s)
	t.fitMemory()
	t.mu.Unlock()
	context.AfterFunc(s.ctx, s.finish)
	go s.expire()
	return s, nil
}

// Remove ends a session whose claw-run is gone, and drops it.
func (t *Table) Remove(s *Session) {
	s.End(Closed)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sessions = slices.DeleteFunc(t.sessions, func(other *Session) bool { return other == s })
	t.fitMemory()
}

func (t *Table) where(keep func(*Session) bool) []*Session {
	t.mu.Lock()
	all := slices.Clone(t.sessions)
	t.mu.Unlock()
	return slices.DeleteFunc(all, func(s *Session) bool { return !keep(s) })
}

// Live returns the sessions that have not ended, oldest first.
func (t *Table) Live() []*Session {
	return t.where(func(s *Session) bool { return s.Err() == nil })
}

// ByID returns a session, ended or not, or nil.
func (t *Table) ByID(id string) *Session {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.sessions {
		if s.ID == id {
			return s
		}
	}
	return nil
}

// Children returns a session's own children.
func (t *Table) Children(parent *Session) []*Session {
	return t.where(func(s *Session) bool { return s.Parent == parent })
}

// Find returns the sessions with an id, a name or a unique prefix of an id.
// It looks among those that have ended only if ended is set.
func (t *Table) Find(name string, ended bool) ([]*Session, error) {
	all := t.where(func(s *Session) bool { return name != "" && (ended || s.Err() == nil) })
	matching := func(match func(*Session) bool) []*Session {
		return slices.DeleteFunc(slices.Clone(all), func(s *Session) bool { return !match(s) })
	}
	exact := matching(func(s *Session) bool { return s.ID == name })
	// A child chooses its own name, and must not catch what is meant for another's id.
	outermost := matching(func(s *Session) bool { return s.Name == name && s.Parent == nil })
	begun := matching(func(s *Session) bool { return strings.HasPrefix(s.ID, name) })
	named := matching(func(s *Session) bool { return s.Name == name })
	switch {
	case len(exact) > 0:
		return exact, nil
	case len(outermost) > 0:
		return outermost, nil
	case len(begun) > 1:
		return nil, fmt.Errorf("%q begins the ids of %d sessions; give more of the id", name, len(begun))
	// So short a name, such as "db", may begin an id by chance.
	case len(begun) == 1 && len(name) < 4 && len(named) > 0 && !slices.Equal(named, begun):
		return nil, fmt.Errorf("%q names one session and begins the id of another; give an id from `clawagent sessions`",
			name)
	case len(begun) == 1:
		return begun, nil
	case len(named) > 0:
		return named, nil
	}
	return nil, fmt.Errorf("no live session is called %q; `clawagent sessions` lists them", name)
}

// Enclosing returns the session that a process is in: that of its nearest claw-run ancestor.
func (t *Table) Enclosing(p peer.Peer) *Session {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, ancestor := range p.Ancestors {
		if i := slices.IndexFunc(t.sessions, func(s *Session) bool { return s.Owner == ancestor }); i >= 0 {
			return t.sessions[i]
		}
	}
	return nil
}

// All returns every session whose claw-run is still there.
func (t *Table) All() []*Session { return t.where(func(*Session) bool { return true }) }
