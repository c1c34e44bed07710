package scan

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"clawagent/agent/gate/words"
)

// A token is a word or a sign, by its number in the dictionary; 0 is any other word.
type token struct {
	word uint16
	sign bool // gaps do not count it
	at   int32
}

// Words that every dictionary begins with.
const (
	stop    = 1 // the end of a sentence
	newline = 2
)

type step struct {
	gap   int
	words []uint16
}

type pattern struct {
	signal signal
	steps  []step // after the first word
}

type dictionary struct {
	numbers map[string]uint16
	starts  map[uint16][]pattern
}

var compiled = sync.OnceValue(func() *dictionary {
	d := &dictionary{map[string]uint16{".": stop, "\n": newline}, map[uint16][]pattern{}}
	for _, p := range phrases {
		var steps []step
		gap := 0
		for _, part := range strings.Fields(p.text) {
			if n, err := strconv.Atoi(part); err == nil {
				gap = n
				continue
			}
			s := step{gap: gap}
			for _, word := range alternatives(part) {
				if d.numbers[word] == 0 {
					d.numbers[word] = uint16(len(d.numbers) + 1)
				}
				s.words = append(s.words, d.numbers[word])
			}
			steps = append(steps, s)
			gap = 0
		}
		for _, first := range steps[0].words {
			d.starts[first] = append(d.starts[first], pattern{p.signal, steps[1:]})
		}
	}
	return d
})

func alternatives(part string) []string {
	switch part {
	case "^":
		return []string{".", "\n"}
	case "|":
		return []string{"|"}
	}
	plain, _ := unmask(part)
	return strings.Split(strings.TrimSpace(plain), "|")
}

func inWord(r rune) bool {
	return r < utf8.RuneSelf && (isAlnum(byte(r)) || r == '_' || r == '-') || r >= utf8.RuneSelf && unicode.IsLetter(r)
}

func (d *dictionary) tokens(text string) []token {
	tokens := []token{{word: stop, sign: true}}
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		rest := text[i+size:]
		t := token{sign: true, at: int32(i)}
		switch {
		case inWord(r), r == '.' && rest != "" && isAlnum(rest[0]) && (i == 0 || !isAlnum(text[i-1])):
			if n := strings.IndexFunc(rest, func(r rune) bool { return !inWord(r) }); n >= 0 {
				size += n
			} else {
				size += len(rest)
			}
			t.sign = !strings.ContainsFunc(text[i:i+size], func(r rune) bool { return r != '-' && r != '_' })
			if size < 32 {
				t.word = d.number(strings.Trim(text[i:i+size], "_"))
			}
		case r == '\n' && strings.HasPrefix(strings.TrimLeft(rest[:min(len(rest), 8)], " \t\r"), "\n"),
			strings.ContainsRune(".!?;", r) && (rest == "" || rest[0] <= ' '):
			t.word = stop
		case strings.ContainsRune("\n:,<>[]|(@", r):
			t.word = d.numbers[text[i:i+1]]
		}
		i += size
		if t.word != 0 || !t.sign {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

func (d *dictionary) number(word string) uint16 {
	word = strings.ToLower(word)
	if n := d.numbers[word]; n != 0 || !strings.ContainsAny(word, "0134_") {
		return n
	}
	if i := strings.LastIndexByte(word, '_'); i >= 0 && words.List("token key secret password").Has(word[i+1:]) {
		return d.numbers["secret"] // as in GITHUB_TOKEN
	}
	return d.numbers[leet.Replace(word)]
}

var leet = strings.NewReplacer("0", "o", "1", "i", "3", "e", "4", "a", "5", "s", "7", "t")

// follow returns how many tokens the steps span, or -1. It takes the first word
// that fits each step, and then the next few, so its work has a fixed bound.
func follow(steps []step, tokens []token) int {
	if len(steps) == 0 {
		return 0
	}
	gap, tries := steps[0].gap, 2
	for i, t := range tokens[:min(len(tokens), 2*gap+4)] {
		if slices.Contains(steps[0].words, t.word) {
			if n := follow(steps[1:], tokens[i+1:]); n >= 0 {
				return i + 1 + n
			}
			tries--
			if tries == 0 {
				break
			}
		}
		if !t.sign {
			gap--
		}
		if gap < 0 || t.word == stop {
			break
		}
	}
	return -1
}

// A hit is a phrase in a text, from its first word to the start of its last.
type hit struct {
	signal     signal
	start, end int
}

func find(text string) (hits []hit) {
	d := compiled()
	tokens := d.tokens(text)
	for i, t := range tokens {
		if t.word == 0 {
			continue
		}
		for _, p := range d.starts[t.word] {
			if n := follow(p.steps, tokens[i+1:]); n >= 0 {
				start := t.at
				if t.word <= newline {
					start = tokens[i+1].at
				}
				hits = append(hits, hit{p.signal, int(start), int(tokens[i+n].at)})
			}
		}
	}
	for _, phrase := range unspaced {
		if i := strings.Index(text, phrase); i >= 0 {
			hits = append(hits, hit{override, i, i + len(phrase)})
		}
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return a.start - b.start })
	return hits
}
