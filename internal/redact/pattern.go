package redact

import (
	"io"
	"regexp"
	"regexp/syntax"
	"unicode/utf8"
)

// maxHeld bounds the text that a PatternWriter keeps while a match may be under way.
const maxHeld = 64 << 10

// A PatternWriter replaces a pattern in a stream. It holds back only text that could
// still become part of a match.
type PatternWriter struct {
	out     io.Writer
	pattern *regexp.Regexp
	behind  *regexp.Regexp // any one character, then the pattern as a group
	replace []byte
	program *syntax.Prog
	held    []byte
	// written is the length of the character at the start of held that is kept only for ^ and \b to look back at.
	written int
}

// NewPatternWriter returns a PatternWriter to out. Close it to write what is held back.
func NewPatternWriter(out io.Writer, pattern *regexp.Regexp, replace string) *PatternWriter {
	parsed, _ := syntax.Parse(pattern.String(), syntax.Perl) // it has compiled before
	program, _ := syntax.Compile(parsed.Simplify())
	behind := regexp.MustCompile(`(?s:.)(` + parsed.String() + `)`)
	return &PatternWriter{out: out, pattern: pattern, behind: behind, replace: []byte(replace), program: program}
}

func (r *PatternWriter) Write(p []byte) (int, error) {
	r.held = append(r.held, p...)
	cut := r.written + r.undecided(r.held[r.written:])
	if len(r.held)-cut > maxHeld {
		cut = len(r.held) - maxHeld/2
	}
	return len(p), r.emit(cut)
}

// Close ends the stream. It does not close the underlying writer.
func (r *PatternWriter) Close() error { return r.emit(len(r.held)) }

// emit writes the text up to cut, and any match that starts before it.
func (r *PatternWriter) emit(cut int) error {
	if cut == r.written {
		return nil
	}
	var out []byte
	done := r.written
	for from := done; from < cut; {
		match := r.find(from)
		if match == nil || match[0] >= cut {
			break
		}
		from = match[1]
		if match[0] == from { // nothing to replace
			_, size := utf8.DecodeRune(r.held[from:])
			from += size
			continue
		}
		out = r.pattern.Expand(append(out, r.held[done:match[0]]...), r.replace, r.held, match)
		done = from
	}
	cut = max(cut, done)
	out = append(out, r.held[done:cut]...)
	_, r.written = utf8.DecodeLastRune(r.held[:cut])
	r.held = append(r.held[:0], r.held[cut-r.written:]...)
	_, err := r.out.Write(out)
	return err
}

// find returns the first match in held that starts at from or later.
func (r *PatternWriter) find(from int) []int {
	if from == 0 {
		return r.pattern.FindSubmatchIndex(r.held)
	}
	_, size := utf8.DecodeLastRune(r.held[:from])
	match := r.behind.FindSubmatchIndex(r.held[from-size:])
	for i := range match {
		if match[i] >= 0 {
			match[i] += from - size
		}
	}
	return match[min(2, len(match)):]
}

// undecided returns the earliest position from which the pattern is still
// matching at the end of text. Package regexp cannot tell, so this runs its
// program, keeping for each instruction the earliest start that reached it.
func (r *PatternWriter) undecided(text []byte) int {
	type thread struct {
		inst  *syntax.Inst
		start int
	}
	var now, next []thread
	seen := make([]int, len(r.program.Inst))
	at := 0
	var add func(pc uint32, start int)
	add = func(pc uint32, start int) {
		if seen[pc] == at+1 {
			return
		}
		seen[pc] = at + 1
		switch inst := &r.program.Inst[pc]; inst.Op {
		case syntax.InstMatch, syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			add(inst.Out, start)
			add(inst.Arg, start)
		case syntax.InstNop, syntax.InstCapture:
			add(inst.Out, start)
		case syntax.InstEmptyWidth: // assumed to hold; at the end, the next byte decides
			if at == len(text) {
				next = append(next, thread{inst, start})
			}
			add(inst.Out, start)
		default:
			next = append(next, thread{inst, start})
		}
	}
	for utf8.FullRune(text[at:]) {
		add(uint32(r.program.Start), at)
		char, size := utf8.DecodeRune(text[at:])
		at += size
		now, next = next, now[:0]
		for _, t := range now {
			if t.inst.MatchRune(char) && (t.inst.Op != syntax.InstRuneAnyNotNL || char != '\n') {
				add(t.inst.Out, t.start)
			}
		}
	}
	if len(next) > 0 {
		return next[0].start
	}
	return at
}
