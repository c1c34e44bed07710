package redact

import (
	"bytes"
	"io"
)

// A FixedWriter masks a stream as a Writer does, but keeps its length, so that lengths
// and offsets sent ahead of it stay true. The marker is cut or padded with * to fit.
type FixedWriter struct {
	set  *Set
	out  io.Writer
	held []byte // as it came
	// run counts the bytes just before held that were redacted, and ahead those of held that must be.
	run, ahead int
}

// FixedWriter returns a FixedWriter to out. Flush it to write what is held back.
func (s *Set) FixedWriter(out io.Writer) *FixedWriter { return &FixedWriter{set: s, out: out} }

func (c *FixedWriter) Write(p []byte) (int, error) {
	text := p
	if len(c.held) > 0 {
		c.held = append(c.held, p...)
		text = c.held
	}
	return len(p), c.emit(text, c.set.undecided(text))
}

// Flush ends one text. Another may follow.
func (c *FixedWriter) Flush() error { return c.End(nil) }

// End is Write and Flush in one, and so need not work out what to hold back.
func (c *FixedWriter) End(last []byte) error {
	if len(c.held) > 0 {
		last = append(c.held, last...)
	}
	err := c.emit(last, len(last))
	c.run = 0
	return err
}

// emit writes text up to cut, and holds the rest.
func (c *FixedWriter) emit(text []byte, cut int) (err error) {
	out := text[:cut]
	found := c.set.find(text)
	if len(found) > 0 || c.ahead > 0 {
		out = bytes.Clone(out)
	}
	start, end := -c.run, c.ahead
	paint := func() {
		for i := max(start, 0); i < min(end, cut); i++ {
			out[i] = '*'
			if i-start < len(Marker) {
				out[i] = Marker[i-start]
			}
		}
	}
	for _, next := range found {
		if next.Start >= cut {
			break
		}
		if next.Start > end {
			paint()
			start = next.Start
		}
		end = max(end, next.End)
	}
	paint()
	c.run = 0
	c.ahead = 0
	if end >= cut {
		c.run = cut - start
		c.ahead = end - cut
	}
	if cut > 0 {
		_, err = c.out.Write(out)
	}
	c.held = append(c.held[:0], text[cut:]...)
	return err
}
