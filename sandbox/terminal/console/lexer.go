package console

import (
	"iter"
	"strings"

	"github.com/charmbracelet/x/ansi/parser"
)

const (
	esc = "\x1b"
	csi = esc + "["

	// maxSequence is longer than any sequence that we act on.
	maxSequence = 256
)

// A piece is a part of a terminal's stream, in either direction.
type piece struct {
	kind  pieceKind
	bytes []byte // in this chunk
	// sequence is all of an escape sequence that ends here, or "" if it is very long.
	sequence string
}

type pieceKind int

const (
	text     pieceKind = iota // a run of characters
	control                   // one control character
	sequence                  // the end of an escape sequence
	unended                   // any other part of one
)

// A lexer cuts a stream into pieces. Its zero value is ready to use.
type lexer struct {
	state parser.State
	held  []byte // the sequence so far
}

func (l *lexer) inSequence() bool { return l.state != parser.GroundState }

func (l *lexer) pieces(chunk []byte) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		for len(chunk) > 0 {
			p := l.next(chunk)
			chunk = chunk[len(p.bytes):]
			if !yield(p) {
				return
			}
		}
	}
}

func (l *lexer) next(chunk []byte) piece {
	if !l.inSequence() && chunk[0] != esc[0] {
		n := 0
		for n < len(chunk) && chunk[n] >= ' ' && chunk[n] != 0x7f {
			n++
		}
		if n == 0 {
			return piece{kind: control, bytes: chunk[:1]}
		}
		return piece{kind: text, bytes: chunk[:n]}
	}
	for i, b := range chunk {
		if b >= 0x80 { // in UTF-8 these are parts of characters, and no controls
			b = 'x'
		}
		state, action := parser.Table.Transition(l.state, b)
		if action == parser.ExecuteAction && i > 0 {
			return piece{kind: unended, bytes: chunk[:i]}
		}
		l.state = state
		if action == parser.ExecuteAction {
			return piece{kind: control, bytes: chunk[:1]}
		}
		if b == esc[0] {
			l.held = l.held[:0]
		}
		if len(l.held) < maxSequence {
			l.held = append(l.held, b)
		}
		if !l.inSequence() {
			p := piece{kind: sequence, bytes: chunk[:i+1]}
			if len(l.held) < maxSequence {
				p.sequence = string(l.held)
			}
			return p
		}
	}
	return piece{kind: unended, bytes: chunk}
}

// splitCSI returns a control sequence's parameters and last byte, which is 0 for any other sequence.
func splitCSI(sequence string) (params string, final byte) {
	body, ok := strings.CutPrefix(sequence, csi)
	if !ok || body == "" {
		return "", 0
	}
	return body[:len(body)-1], body[len(body)-1]
}
