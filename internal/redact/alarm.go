package redact

import "io"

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
