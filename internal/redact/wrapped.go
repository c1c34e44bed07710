package redact

import (
	"bytes"
	"slices"
	"strings"
)

const (
	// headLength is how much of a form must stand before a line break for the next line to be awaited.
	// With less, the end of many an ordinary line would be held back.
	headLength = 4
	maxLine    = 128 // no encoder wraps later
	maxGap     = 32  // a line break and the next line's indent
)

// wrapped finds base64 that is broken into lines, at any width. It has the forms by their heads.
type wrapped map[[headLength]byte][]string

func (w wrapped) add(secret string) {
	for _, text := range []string{secret, strings.TrimSpace(secret)} {
		for _, form := range base64Cores([]byte(text)) {
			if len(form) <= headLength {
				continue
			}
			if head := [headLength]byte([]byte(form)); !slices.Contains(w[head], form) {
				w[head] = append(w[head], form)
			}
		}
	}
}

// find returns the forms that start on one line and end on a later one. It also returns where
// the first begins that more text could complete, or else the length of the text.
func (w wrapped) find(text []byte) (found []Span, open int) {
	open = len(text)
	if len(w) == 0 {
		return nil, open
	}
	for _, mark := range []byte("\r\n\\") {
		for end := 0; ; end++ {
			next := bytes.IndexByte(text[end:], mark)
			if next < 0 {
				break
			}
			end += next
			for start := end - 1; start >= max(0, end-maxLine) && isBase64(text[start]); start-- {
				if end-start < headLength {
					continue
				}
				for _, form := range w[[headLength]byte(text[start:])] {
					if length, whole := matchLines(text[start:], form); whole {
						found = append(found, Span{start, start + length})
					} else if start+length == len(text) {
						open = min(open, start)
					}
				}
			}
		}
	}
	return found, open
}

func isBase64(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '/' <= c && c <= '9' || c == '+' || c == '-' || c == '_'
}

// matchLines returns how much of text agrees with a form, line breaks apart, and whether that is all of the form.
func matchLines(text []byte, form string) (length int, whole bool) {
	for i := range len(form) {
		length += gap(text[length:])
		if length == len(text) || text[length] != form[i] {
			return length, false
		}
		length++
	}
	return length, true
}

// gap returns the length of the line break that starts text, also as JSON writes one, with the indent after it.
func gap(text []byte) (n int) {
	for n < min(len(text), maxGap) {
		switch c := text[n]; {
		case c == '\r', c == '\n', n > 0 && (c == ' ' || c == '\t'), c == '\\' && n+1 == len(text):
			n++
		case c == '\\' && (text[n+1] == 'n' || text[n+1] == 'r'):
			n += 2
		default:
			return n
		}
	}
	return n
}
