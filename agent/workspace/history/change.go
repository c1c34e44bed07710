package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const maxCommits = 500 // that a change lists

// A Change is what became of a repository during a session or an undo.
type Change struct {
	Before, After Repository
	Commits       []string // the new ones, newest first, each as its short id and subject
	Damaged       bool     // objects are gone, though no ref has moved
	Undated       bool     // some of it may have been done after the session
}

// A Move is a ref or a state file that has another value. An empty value means that it is absent.
type Move struct {
	Name, From, To string
	Stays          string // why no undo makes it
}

// values has all that an undo compares, by name.
func (r Repository) values() map[string]string {
	values := map[string]string{}
	maps.Copy(values, r.Refs)
	for name, f := range r.State {
		values[name] = f.Sum
	}
	values[index] = r.Staged
	return values
}

// branch returns the ref that HEAD names, or HEAD itself if that is detached.
func (r Repository) branch() string {
	if name, ok := strings.CutPrefix(r.Refs[head], "ref: "); ok {
		return name
	}
	return head
}

func (r Repository) commit() string {
	if id := r.Refs[r.branch()]; isID(id) {
		return id
	}
	return ""
}

// Gone reports whether git would no longer take the folder for a repository.
func (r Repository) Gone() bool { return r.Refs[head] == "" }

// Moves lists what differs. It leaves out jj's own refs, and what a fetch or a push has learnt of a remote.
func (c Change) Moves() (moves []Move) {
	before, after := c.Before.values(), c.After.values()
	names := maps.Clone(before)
	maps.Copy(names, after)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		learnt := strings.HasPrefix(name, remotes) && after[name] != ""
		if before[name] != after[name] && !learnt && !strings.HasPrefix(name, "refs/jj/") {
			moves = append(moves, Move{Name: name, From: before[name], To: after[name]})
		}
	}
	return moves
}

// Since returns what has become of a repository. The session is known to have run until the given time.
func (s Store) Since(before Repository, until int64) (Change, error) {
	after, err := s.Read(before)
	c := Change{Before: before, After: after}
	if err != nil {
		return c, err
	}
	moves := c.Moves()
	if len(moves) == 0 {
		c.Damaged = after.Stored != before.Stored && s.damaged(before)
		return c, nil
	}
	c.Undated = after.Newest > until || after.Staged != before.Staged && after.State[index].Ctime > until
	var revisions []string
	for _, m := range moves {
		if m.IsRef() && isID(m.To) && m.Name != stash {
			revisions = append(revisions, m.To)
		}
	}
	for _, id := range before.Refs {
		if isID(id) {
			revisions = append(revisions, "^"+id)
		}
	}
	g := s.open(before)
	c.Commits = g.git(both, revisions, "rev-list", "--ignore-missing", "--oneline", fmt.Sprint("--max-count=", maxCommits), "--stdin")
	for i, line := range c.Commits {
		c.Commits[i] = fmt.Sprintf("%.200s", line)
	}
	_ = g.close() // the moves are known, whatever the session has done to the objects
	return c, nil
}

// IsRef tells a ref from a state file.
func (m Move) IsRef() bool { return m.Name == head || isRef(m.Name) }

// String describes a move to a person.
func (m Move) String() string {
	switch {
	case m.Name == index:
		return "the index"
	case m.Name == stashLog:
		return "the list of stashes"
	case !m.IsRef():
		return "git's " + m.Name
	case m.From == "":
		return m.Name + " (made at " + short(m.To) + ")"
	case m.To == "":
		return m.Name + " (deleted at " + short(m.From) + ")"
	}
	return fmt.Sprintf("%s (from %s to %s)", m.Name, short(m.From), short(m.To))
}

func short(value string) string {
	if isID(value) {
		return value[:7]
	}
	return strings.TrimPrefix(strings.TrimPrefix(value, "ref: "), "refs/heads/")
}
