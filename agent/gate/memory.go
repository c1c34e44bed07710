package gate

import (
	"hash/fnv"
	"slices"
)

// maxNotes bounds each of a memory's lists.
const maxNotes = 8192

// A Note is the hash of something that a session has read or done, such as "host example.com".
type Note uint64

// Notes is a list of them, oldest first.
type Notes []Note

// NoteOf hashes a text. A collision can only make the gate stricter.
func NoteOf(text string) Note {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return Note(hash.Sum64())
}

// A Memory is what the gate remembers of a family of sessions. The daemon keeps it,
// so that a worker which fails forgets nothing. The zero value is empty.
type Memory struct {
	Recent  Notes
	Suspect Notes // from suspect results; a flood of others cannot push these out
}

// With returns a memory that also has what another does.
func (m Memory) With(more Memory) Memory {
	recent := join(m.Recent, more.Recent)
	suspect := join(m.Suspect, more.Suspect)
	return Memory{recent[max(0, len(recent)-maxNotes):], suspect[:min(len(suspect), maxNotes)]}
}

// join leaves both lists as they are. A note that is in both counts as the newer.
func join(older, newer Notes) Notes {
	if len(newer) == 0 {
		return older
	}
	newer = slices.Compact(slices.Sorted(slices.Values(newer)))
	kept := slices.DeleteFunc(slices.Clone(older), func(n Note) bool {
		_, again := slices.BinarySearch(newer, n)
		return again
	})
	return append(kept, newer...)
}

// SawSuspect reports whether any result so far was suspect.
func (m Memory) SawSuspect() bool { return len(m.Suspect) > 0 }
