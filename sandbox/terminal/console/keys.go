package console

import (
	"strconv"
	"strings"
	"time"
)

// Keys, as the characters that a plain terminal sends for them.
const (
	keyOpen      = 0x1d // Ctrl-]
	keyInterrupt = 0x03
	keyEscape    = 0x1b
	keyErase     = 0x7f
	keyEraseLine = 0x15
	keyBack      = -1 // up, or page up
	keyForward   = -2
	keyReleased  = -3
)

const (
	// sequenceWithin is how long the rest of a sequence may take. After that it was a key such as Alt-].
	sequenceWithin = 500 * time.Millisecond
	// pasteWithin is the same for the end of pasted text.
	pasteWithin = 3 * time.Second
)

// An input is something that came from the terminal.
type input struct {
	bytes    []byte
	key      rune   // or 0 if it is a reply, a report of the mouse, pasted, or not understood
	sequence string // as in piece
	pasted   bool
}

// A keyboard tells keys from all else that a terminal sends.
type keyboard struct {
	lexer
	pasting bool
	last    time.Time
}

func (k *keyboard) read(chunk []byte, now time.Time) (inputs []input) {
	pause := now.Sub(k.last)
	k.last = now
	if pause > sequenceWithin {
		k.lexer = lexer{}
	}
	if pause > pasteWithin {
		k.pasting = false
	}
	if string(chunk) == esc && !k.inSequence() && !k.pasting {
		k.next(chunk) // it may yet be the start of a sequence
		return []input{{bytes: chunk, key: keyEscape}}
	}
	for p := range k.pieces(chunk) {
		switch {
		case k.pasting || p.sequence == csi+"200~":
			k.pasting = p.sequence != csi+"201~"
			inputs = append(inputs, input{bytes: p.bytes, pasted: true})
		case p.kind == text || p.kind == control:
			for i, b := range p.bytes {
				inputs = append(inputs, input{bytes: p.bytes[i : i+1], key: rune(b)})
			}
		default:
			inputs = append(inputs, input{bytes: p.bytes, key: keyOf(p.sequence), sequence: p.sequence})
		}
	}
	return inputs
}

// keyOf also reads kitty's and xterm's longer forms, which agents turn on to tell Shift-Enter from Enter.
func keyOf(sequence string) rune {
	switch sequence {
	case csi + "A", esc + "OA", csi + "5~":
		return keyBack
	case csi + "B", esc + "OB", csi + "6~":
		return keyForward
	}
	params, final := splitCSI(sequence)
	fields := strings.Split(params+";", ";")
	switch {
	case final == 'u':
		return modified(fields[0], fields[1])
	case final == '~' && fields[0] == "27" && len(fields) > 2:
		return modified(fields[2], fields[1])
	case final == '_' && len(fields) > 4: // Windows Terminal's: the character, and whether the key is down
		if code, _ := strconv.ParseUint(fields[2], 10, 7); fields[3] == "1" && code > 0 && code < 0x7f {
			return rune(code)
		}
		return keyReleased
	}
	return 0
}

func modified(key, modifiers string) rune {
	const shift, ctrl, locks = 1, 4, 64 | 128
	key, _, _ = strings.Cut(key, ":")
	modifiers, event, _ := strings.Cut(modifiers, ":")
	code, err := strconv.ParseUint(key, 10, 7)
	held, _ := strconv.Atoi(modifiers)
	switch held = max(held-1, 0) &^ (shift | locks); {
	case event == "3":
		return keyReleased
	case err != nil:
		return 0
	case held == 0:
		return rune(code)
	case held == ctrl && code >= '@':
		return rune(code & 0x1f)
	}
	return 0
}
