package console

import (
	"io"
	"strings"
)

// startsAs has, for each mode that a shell cannot live with, how the sequence ends that puts it as a terminal starts.
var startsAs = map[string]byte{
	"4": 'l', "?1": 'l', "?5": 'l', "?6": 'l', "?7": 'h', "?25": 'h', "?69": 'l', "?2026": 'l', // keys and drawing
	"?9": 'l', "?1000": 'l', "?1001": 'l', "?1002": 'l', "?1003": 'l', // the mouse
	"?1005": 'l', "?1006": 'l', "?1015": 'l', "?1016": 'l', // how it is reported
	"?1004": 'l', "?2004": 'l', "?2031": 'l', "?2048": 'l', "?9001": 'l', // other reports
	"?47": 'l', "?1047": 'l', "?1049": 'l', // the alternate screen
}

// Modes passes output on to a terminal, and notes which modes that leaves changed. A program that is killed cannot put them back.
type Modes struct {
	terminal io.Writer
	lexer    lexer
	undo     map[string]string // by name, which is the order to undo them in
}

// FollowModes returns a writer to the terminal.
func FollowModes(terminal io.Writer) *Modes {
	return &Modes{terminal: terminal, undo: map[string]string{}}
}

func (m *Modes) Write(output []byte) (int, error) {
	for p := range m.lexer.pieces(output) {
		if p.kind == sequence {
			m.follow(p.sequence)
		} else if p.kind == control && (p.bytes[0] == 0x0e || p.bytes[0] == 0x0f) {
			m.note("shift", p.bytes[0] == 0x0e, usual["shift"])
		}
	}
	return m.terminal.Write(output)
}

// Restore undoes what is left changed, and writes nothing if all is as usual. It comes after the last Write.
func (m *Modes) Restore() {
	undo := spell(m.undo)
	if m.lexer.inSequence() {
		undo = endSequence + undo
	}
	if undo != "" {
		_, _ = io.WriteString(m.terminal, undo)
	}
}

func (m *Modes) note(name string, changed bool, undo string) {
	if changed {
		m.undo[name] = undo
	} else {
		delete(m.undo, name)
	}
}

func (m *Modes) follow(sequence string) {
	switch params, final := splitCSI(sequence); {
	case sequence == esc+"c":
		clear(m.undo)
	case sequence == esc+"=" || sequence == esc+">":
		m.note("keypad", sequence == esc+"=", esc+">")
	case strings.HasPrefix(sequence, esc+"("):
		m.note("glyphs", sequence != usual["glyphs"], usual["glyphs"])
	case final == 'h' || final == 'l':
		for _, mode := range modesIn(params) {
			if start, known := startsAs[mode]; known {
				m.note(mode, final != start, csi+mode+string(start))
			}
		}
	case final == 'u' && strings.IndexAny(params, ">=") == 0:
		// Each screen has its own stack of kitty's key modes, so it is emptied before and after the alternate one is left.
		m.note("<keys", true, csi+"<99u")
		m.note("keys", true, csi+"<99u")
	case final == 'm' && strings.HasPrefix(params, ">4"):
		m.note("other keys", params != ">4" && params != ">4;0", csi+">4m")
	case final == 'm' && strings.IndexAny(params, ">?") != 0:
		m.note("style", strings.Trim(params, "0;") != "", csi+"m")
	case final == 'r' && strings.Trim(params, "0123456789;") == "":
		m.note("region", params != "", esc+"7"+usual["region"]+esc+"8")
	case final == 'q' && strings.HasSuffix(params, " "):
		m.note("cursor", strings.Trim(params, "0 ") != "", csi+"0 q")
	}
}

// modesIn names the modes that one sequence sets or resets.
func modesIn(params string) []string {
	if strings.HasPrefix(params, "?") {
		params = strings.ReplaceAll(params, ";", ";?")
	}
	return strings.Split(params, ";")
}
