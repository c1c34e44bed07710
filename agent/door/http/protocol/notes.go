package protocol

import "sync"

const maxNotes = 4096

// Notes are what a session's readers have learnt from servers. The zero value is ready to use.
// A note only ever lets something pass, so to forget one is safe.
type Notes struct {
	mu    sync.Mutex
	notes map[[3]string]string
}

// Note returns what was noted about something at the request's host, or "".
func (r *Request) Note(kind, about string) string {
	r.Notes.mu.Lock()
	defer r.Notes.mu.Unlock()
	return r.Notes.notes[[3]string{r.Host, kind, about}]
}

// SetNote keeps a note for the session's later requests to the same host.
func (r *Request) SetNote(kind, about, note string) {
	r.Notes.mu.Lock()
	defer r.Notes.mu.Unlock()
	if r.Notes.notes == nil || len(r.Notes.notes) >= maxNotes {
		r.Notes.notes = map[[3]string]string{}
	}
	r.Notes.notes[[3]string{r.Host, kind, about}] = note
}
