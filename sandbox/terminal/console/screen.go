package console

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxDrawing bounds what is kept to draw a screen again.
const maxDrawing = 512 << 10

// These end what a program may have left unfinished.
const (
	endSequence  = "\x18" + esc + `\`
	endDiversion = csi + "4i" + esc + "<" + esc + "\x03"
	endFrame     = csi + "?2026l"
)

// usual has each setting that we change in order to draw, as a terminal starts with it.
var usual = map[string]string{
	"4":      csi + "4l",     // insert
	"?6":     csi + "?6l",    // positions count from the margins
	"?7":     csi + "?7h",    // wrap
	"?25":    csi + "?25h",   // show the cursor
	"?69":    csi + "?69l",   // side margins
	"?2004":  csi + "?2004l", // mark pasted text
	"glyphs": esc + "(B",
	"region": csi + "r",
	"shift":  "\x0f",
}

var (
	// plain undoes whatever could hide or garble our text. It moves the cursor.
	plain = spell(usual) + csi + "m"
	// wipe is plain, on an empty screen.
	wipe = plain + csi + "H" + csi + "J"
)

func spell(settings map[string]string) string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		b.WriteString(settings[name])
	}
	return b.String()
}

// A screen follows the command's output, so that what we draw over it can be undone. It keeps
// no picture of the screen: it keeps what drew it, and lets the terminal do that again.
type screen struct {
	lexer
	rows      int
	alternate bool
	changed   map[string]string // settings that differ from the usual, or may
	style     string            // what has set colours and the like since they were last reset
	position  string            // what has just placed the cursor, or ""

	drawing []byte // since the screen was last empty
	exact   bool   // drawing gives all of the screen

	feeds     int  // line feeds so far
	clearedAt int  // feeds when the screen was last empty
	movedAt   int  // feeds when the cursor last went up or to a row; negative if it never has
	midLine   bool // the cursor may not be in the first column
	midRune   bool
	midFrame  bool // in a synchronised update, or with the cursor saved
	diverted  bool // the terminal may have been told to print or plot its input, and not to show it
}

func newScreen(rows int) *screen {
	return &screen{rows: rows, changed: map[string]string{}, movedAt: -1}
}

// scrollsOnly reports whether the command just prints lines, so that one more does no harm.
func (s *screen) scrollsOnly() bool {
	return !s.alternate && (s.movedAt < 0 || s.feeds-s.movedAt > 2*s.rows)
}

// atRest reports whether something else can be drawn now.
func (s *screen) atRest() bool { return !s.inSequence() && !s.midRune && !s.midFrame }

// interrupt returns what ends anything that the command has left unfinished.
func (s *screen) interrupt() string {
	var b strings.Builder
	if s.inSequence() {
		b.WriteString(endSequence)
	}
	if s.diverted {
		b.WriteString(endDiversion)
	}
	if s.midFrame {
		b.WriteString(endFrame)
	}
	s.lexer = lexer{}
	s.midFrame = false
	s.midRune = false
	return b.String()
}

// settings returns what puts the command's settings back after plain. It may move the cursor.
func (s *screen) settings() string { return spell(s.changed) }

// redraw returns what draws the screen again: all of it, if exact is set.
func (s *screen) redraw() string { return wipe + string(s.drawing) }

func (s *screen) follow(chunk []byte) {
	for p := range s.pieces(chunk) {
		switch p.kind {
		case text:
			s.position = ""
			s.midLine = true
			s.keep(p.bytes)
		case control:
			s.followControl(p.bytes)
		case sequence:
			s.followSequence(p.sequence)
		}
	}
	last, size := utf8.DecodeLastRune(chunk)
	s.midRune = last == utf8.RuneError && size == 1
}

func (s *screen) keep(drawn []byte) {
	// On the main screen, lines that have scrolled away would be added to the history a second time.
	if !s.alternate && (!s.exact || s.feeds-s.clearedAt > 2*s.rows) {
		s.exact = false
		return
	}
	if len(s.drawing) > maxDrawing {
		s.startOver()
		s.exact = false
	}
	s.drawing = append(s.drawing, drawn...)
}

// startOver notes that the screen is empty.
func (s *screen) startOver() {
	s.drawing = append(s.drawing[:0], s.settings()+s.style+s.position...)
	s.exact = true
	s.clearedAt = s.feeds
}

func (s *screen) followControl(c []byte) {
	switch c[0] {
	case '\n', '\v', '\f':
		s.feeds++
	case '\r':
		s.midLine = false
	case 0x0e, 0x0f:
		s.changed["shift"] = string(c)
	case '\b', '\t':
	default: // a bell must not ring twice
		return
	}
	s.position = ""
	s.keep(c)
}

func (s *screen) followSequence(sequence string) {
	if params, final := splitCSI(sequence); final != 0 {
		s.followCSI(sequence, params, final)
		return
	}
	switch name := strings.TrimPrefix(sequence, esc); {
	case name == "c":
		clear(s.changed)
		s.alternate = false
		s.style = ""
		s.position = ""
		s.startOver()
		return
	case name == "7", name == "8":
		s.midFrame = name == "7"
	case name == "M":
		s.movedAt = s.feeds
	case strings.HasPrefix(name, "("):
		s.changed["glyphs"] = sequence
	case name != "D" && name != "E" && !strings.HasPrefix(name, ")"):
		return
	}
	s.position = ""
	s.keep([]byte(sequence))
}

// followCSI keeps only what draws: a question to the terminal must not be asked twice.
func (s *screen) followCSI(sequence, params string, final byte) {
	switch {
	case final == 'h' || final == 'l':
		s.followModes(params, final)
		return
	case final == 'i':
		s.diverted = true
		return
	case strings.Trim(params, "0123456789;:") != "" || !strings.ContainsRune("@ABCDEFGHJKLMPSTXZ`abdefmrsu", rune(final)):
		return
	case final == 'm':
		if params == "" || params == "0" || len(s.style) > maxSequence {
			s.style = ""
		}
		s.style += sequence
	case final == 'H' || final == 'f':
		s.position = sequence
		s.movedAt = s.feeds
	case final == 'J' && params == "3": // it clears the history, not the screen
		return
	case final == 'J' && (params == "2" || params != "1" && isHome(s.position)):
		s.startOver()
	case final == 'r':
		s.changed["region"] = sequence
		s.exact = s.exact && (s.alternate || params == "")
		s.position = ""
	case final == 'A' || final == 'F' || final == 'd':
		s.movedAt = s.feeds
		s.position = ""
	default:
		s.position = ""
	}
	s.keep([]byte(sequence))
}

func isHome(position string) bool { return position == csi+"H" || position == csi+"1;1H" }

func (s *screen) followModes(params string, final byte) {
	on := final == 'h'
	for _, mode := range modesIn(params) {
		switch mode {
		case "?47", "?1047", "?1049":
			if s.alternate != on {
				s.alternate = on
				s.startOver()
				s.exact = on
			}
		case "?2026":
			s.midFrame = on
		case "?2": // VT52
			s.diverted = s.diverted || !on
		case "?38": // Tektronix
			s.diverted = s.diverted || on
		default:
			if usual[mode] != "" {
				s.changed[mode] = csi + mode + string(final)
				s.keep([]byte(s.changed[mode]))
			}
		}
	}
}
