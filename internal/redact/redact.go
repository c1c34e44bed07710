// Package redact takes secrets out of text and streams.
package redact

import (
	"io"
	"strings"
	"sync/atomic"
)

// Marker stands in for a secret.
const Marker = "[REDACTED]"

// A Set finds secrets, in every form. It is safe for concurrent use.
type Set struct {
	index atomic.Pointer[index] // nil while the ledger has news for it

	ledger *Ledger // nil if the secrets are fixed
	names  []string
}

// New returns the set for some secrets.
func New(secrets ...string) *Set {
	s := new(Set)
	s.index.Store(newIndex(secrets))
	return s
}

func (s *Set) current() *index {
	if current := s.index.Load(); current != nil {
		return current
	}
	return s.ledger.refresh(s)
}

func (s *Set) find(text []byte) []Span { return s.current().find(text) }

func (s *Set) undecided(text []byte) int { return s.current().undecided(text) }

// Contains reports whether text holds a secret.
func (s *Set) Contains(text string) bool {
	return len(s.find([]byte(text))) > 0
}

// Text masks a whole text.
func (s *Set) Text(text string) string {
	if !s.Contains(text) {
		return text
	}
	var out strings.Builder
	_ = s.Writer(&out).emit([]byte(text), len(text))
	return out.String()
}

// A Writer masks a stream. It holds back only bytes that could begin a secret,
// for as long as it takes, so how the writes are split or delayed changes nothing.
type Writer struct {
	set  *Set
	out  io.Writer
	held []byte
	// masked is how many bytes of held the last marker stands for, or -1 if
	// text has been written since.
	masked int
}

// Writer returns a Writer to out. Close it to write what is held back.
func (s *Set) Writer(out io.Writer) *Writer { return &Writer{set: s, out: out, masked: -1} }

func (w *Writer) Write(p []byte) (int, error) {
	text := p
	if len(w.held) > 0 {
		w.held = append(w.held, p...)
		text = w.held
	}
	return len(p), w.emit(text, w.set.undecided(text))
}

// Close ends the stream. It does not close the underlying writer.
func (w *Writer) Close() error { return w.emit(w.held, len(w.held)) }

// emit writes text up to cut, with one marker for each run of secrets, and holds the rest.
func (w *Writer) emit(text []byte, cut int) error {
	var out []byte
	done := w.masked
	for _, found := range w.set.find(text) {
		if found.Start > cut {
			break
		}
		if found.Start > done {
			out = append(append(out, text[max(done, 0):found.Start]...), Marker...)
		}
		done = max(done, found.End)
	}
	w.masked = max(done-cut, -1)
	if done < cut {
		if rest := text[max(done, 0):cut]; out == nil {
			out = rest
		} else {
			out = append(out, rest...)
		}
	}
	var err error
	if len(out) > 0 {
		_, err = w.out.Write(out)
	}
	w.held = append(w.held[:0], text[cut:]...)
	return err
}

type alarm struct {
	set  *Set
	err  error
	held []byte
}

// Alarm returns a writer that keeps nothing, and fails with err once a secret has been written to it.
func (s *Set) Alarm(err error) io.Writer { return &alarm{set: s, err: err} }

func (a *alarm) Write(p []byte) (int, error) {
	text := p
	if len(a.held) > 0 {
		a.held = append(a.held, p...)
		text = a.held
	}
	if len(a.set.find(text)) > 0 {
		return 0, a.err
	}
	a.held = append(a.held[:0], text[a.set.undecided(text):]...)
	return len(p), nil
}
