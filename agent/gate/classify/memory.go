package classify

import (
	"hash/maphash"
	"sync"
)

// maxNotes bounds each of a memory's two generations.
const maxNotes = 4096

// A Memory holds notes on what a family of sessions has read and done. It keeps
// only their hashes. The zero value is ready for use.
type Memory struct {
	mu         sync.Mutex
	new, old   map[uint64]struct{}
	suspicious map[uint64]struct{} // from suspect results; a flood of others cannot push these out
}

var seed = maphash.MakeSeed()

func (m *Memory) has(note string) bool {
	key := maphash.String(seed, note)
	m.mu.Lock()
	defer m.mu.Unlock()
	_, isNew := m.new[key]
	_, isOld := m.old[key]
	return isNew || isOld
}

func (m *Memory) suspects(note string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, ok := m.suspicious[maphash.String(seed, note)]
	return ok
}

func (m *Memory) keep(notes []string, suspect bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, note := range notes {
		key := maphash.String(seed, note)
		if m.new == nil || len(m.new) == maxNotes {
			m.old = m.new
			m.new = map[uint64]struct{}{}
		}
		m.new[key] = struct{}{}
		if suspect && len(m.suspicious) < maxNotes {
			if m.suspicious == nil {
				m.suspicious = map[uint64]struct{}{}
			}
			m.suspicious[key] = struct{}{}
		}
	}
}

// SawSuspect reports whether any result so far was suspect.
func (m *Memory) SawSuspect() bool { return m.suspects(sawSuspect) }
