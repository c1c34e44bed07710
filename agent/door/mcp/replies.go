package mcp

import (
	"bytes"
	"io"
	"slices"
	"sync"

	"clawagent/agent/policy/rule"
)

// Replies passes on what a server writes to its standard output, line by
// line. It hides the tools that are denied, and lets refusals in between lines.
type Replies struct {
	denied func(rule.Op) bool

	// Only the server's writer uses these two.
	line    []byte
	passing bool // the line is too long to hold, so mu is held until its end

	mu     sync.Mutex
	client io.Writer
}

// NewReplies returns a writer for one server. It must be closed.
func NewReplies(client io.Writer, denied func(rule.Op) bool) *Replies {
	return &Replies{client: client, denied: denied}
}

func (r *Replies) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		r.line = append(r.line, part...)
		ended := part[len(part)-1] == '\n'
		if ended || r.passing || len(r.line) > MaxList {
			if err := r.flush(ended); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (r *Replies) flush(ended bool) error {
	line := r.line
	r.line = nil
	if !r.passing {
		if changed := HideTools(line, r.denied); changed != nil {
			line = slices.Concat(changed, []byte("\n"))
		}
		r.mu.Lock()
	}
	r.passing = !ended
	if ended {
		defer r.mu.Unlock()
	}
	_, err := r.client.Write(line)
	return err
}

// Add sends the client a line of our own.
func (r *Replies) Add(line []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, _ = r.client.Write(line)
}

// Close passes on a last line that has no end. Lines that are added later are dropped.
func (r *Replies) Close() error {
	err := r.flush(true)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.client = io.Discard
	return err
}
