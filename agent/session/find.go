package session

import (
	"fmt"
	"slices"
	"strings"

	"clawagent/internal/peer"
)

func (t *Table) where(keep func(*Session) bool) []*Session {
	t.mu.Lock()
	all := slices.Clone(t.sessions)
	t.mu.Unlock()
	return slices.DeleteFunc(all, func(s *Session) bool { return !keep(s) })
}

// All returns every session whose claw-run is still there.
func (t *Table) All() []*Session { return t.where(func(*Session) bool { return true }) }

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

// Enclosing returns the session that contains a process, or nil.
func (t *Table) Enclosing(p peer.Peer) *Session {
	for _, s := range slices.Backward(t.All()) {
		if s.Contains(p) {
			return s
		}
	}
	return nil
}

// Families returns sessions with all their descendants, each once.
func (t *Table) Families(sessions []*Session) (all []*Session) {
	for i := 0; i < len(sessions); i++ {
		if s := sessions[i]; !slices.Contains(all, s) {
			all = append(all, s)
			sessions = append(sessions, t.Children(s)...)
		}
	}
	return all
}
