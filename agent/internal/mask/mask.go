// Package mask takes secrets out of text and streams.
package mask

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"slices"
	"strings"
)

// Marker stands in for a secret.
const Marker = "[REDACTED]"

// A Set finds secrets, in every form. It is safe for concurrent use.
//
// Every form is at least stride+3 bytes long, so a search need only look at the
// four bytes at every stride-th position: one of those windows falls within the
// first stride+3 bytes of any occurrence.
type Set struct {
	forms   [][]byte
	stride  int
	filter  [1 << 10]uint64 // one bit for the hash of each window
	windows map[uint32][]window
}

type window struct {
	form   []byte
	offset int
}

func hash(four uint32) uint32 { return four * 0x9e3779b1 >> 16 }

// New returns the set for some secrets.
func New(secrets ...string) *Set {
	var all []string
	for _, secret := range secrets {
		all = append(all, forms(secret)...)
	}
	slices.Sort(all)
	s := &Set{stride: 64, windows: map[uint32][]window{}}
	for _, form := range slices.Compact(all) {
		s.forms = append(s.forms, []byte(form))
		s.stride = min(s.stride, len(form)-3)
	}
	for _, form := range s.forms {
		for offset := range s.stride {
			four := binary.LittleEndian.Uint32(form[offset:])
			s.windows[four] = append(s.windows[four], window{form, offset})
			s.filter[hash(four)/64] |= 1 << (hash(four) % 64)
		}
	}
	return s
}

type span struct{ start, end int }

// find returns every occurrence, overlapping ones too, in order.
func (s *Set) find(text []byte) (found []span) {
	if len(s.forms) == 0 {
		return nil
	}
	for i := 0; i+4 <= len(text); i += s.stride {
		four := binary.LittleEndian.Uint32(text[i:])
		if h := hash(four); s.filter[h/64]&(1<<(h%64)) == 0 {
			continue
		}
		for _, w := range s.windows[four] {
			if start := i - w.offset; start >= 0 && bytes.HasPrefix(text[start:], w.form) {
				found = append(found, span{start, start + len(w.form)})
			}
		}
	}
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return found
}

// undecided returns where the longest tail of text begins that more bytes could make a secret.
func (s *Set) undecided(text []byte) int {
	at := len(text)
	for _, form := range s.forms {
		for i := max(0, len(text)-len(form)+1); i < at; i++ {
			skip := bytes.IndexByte(text[i:at], form[0])
			if skip < 0 {
				break
			}
			i += skip
			if bytes.HasPrefix(form, text[i:]) {
				at = i
			}
		}
	}
	return at
}

// Contains reports whether text holds a secret.
func (s *Set) Contains(text string) bool { return len(s.find([]byte(text))) > 0 }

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
		if found.start > cut {
			break
		}
		if found.start > done {
			out = append(append(out, text[max(done, 0):found.start]...), Marker...)
		}
		done = max(done, found.end)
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
