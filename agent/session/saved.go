package session

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"clawagent/internal/peer"
	"clawagent/proto"
)

// SaveAll writes every session's state again, after its folder was lost.
func (t *Table) SaveAll() {
	for _, s := range t.All() {
		s.save()
	}
}

// readSaved returns stand-ins for the saved sessions whose claw-run is still there.
// They have facts and state, and can be searched, but not used. It changes no file.
func readSaved(dir string) *Table {
	t := &Table{dir: dir}
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		var st state
		text, _ := os.ReadFile(filepath.Join(dir, file.Name()))
		if json.Unmarshal(text, &st) == nil && file.Name() == st.ID+".json" && st.Owner.Alive() {
			t.sessions = append(t.sessions, &Session{Facts: st.Facts, state: st, table: t})
		}
	}
	for _, s := range t.sessions {
		s.Parent = t.ByID(s.ParentID)
	}
	return t
}

// Waiting reports whether a claw-run waits for a daemon to take over a session in dir.
func Waiting(dir string) bool { return len(readSaved(dir).sessions) > 0 }

// A Dropped is a saved session that no daemon will take over.
type Dropped struct {
	proto.Revocation
	Owner peer.ID
}

// RevokeSaved revokes sessions that wait in dir, with no need of a config. No daemon may run meanwhile.
// It revokes all that it can find, even if it returns an error.
func RevokeSaved(dir string, m proto.Revoke) (dropped []Dropped, failed error) {
	t := readSaved(dir)
	var targets []*Session
	if m.All {
		targets = t.All()
	}
	for _, name := range m.Sessions {
		found, err := t.Find(name, true)
		targets = append(targets, found...)
		failed = errors.Join(failed, err)
	}
	for _, s := range t.Families(targets) {
		if err := os.Remove(s.path()); err != nil {
			failed = errors.Join(failed, err)
			continue
		}
		dropped = append(dropped, Dropped{Owner: s.Owner, Revocation: proto.Revocation{
			Session: proto.Session{
				ID: s.ID, Name: s.Name, Profile: s.Profile, Parent: s.ParentID, Workspace: s.Workspace,
			},
			Stopped:     map[string]int{},
			Credentials: slices.Sorted(slices.Values(s.state.Used)),
		}})
	}
	return dropped, failed
}
