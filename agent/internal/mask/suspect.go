package mask

import (
	"slices"
	"strings"
)

// Suspect is a quick test that is true of every text that Guess would change.
func Suspect(text string) bool {
	run := 0
	long := false
	spaced := false
	for _, c := range []byte(text) {
		switch {
		case c == '=' || c == '@':
			return true
		case c == '_' || c == '-' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z':
			run++
			long = long || run >= 16
		default:
			run = 0
			spaced = spaced || c == ' ' || c == ':'
		}
	}
	return long && holds(text, "_", "glpat-", "sk-", "xox", "hvs.", "AKIA", "AGE-") ||
		spaced && holds(strings.ToLower(text), "bearer ", "authorization:", "key:")
}

func holds(text string, cues ...string) bool {
	return slices.ContainsFunc(cues, func(cue string) bool { return strings.Contains(text, cue) })
}
