package redact

import (
	"slices"
	"strings"
)

// Suspect is a quick test that is true of every text that Guess would change.
func Suspect(text string) bool {
	run := 0
	long := false
	mayBeHeader := false
	hasURL := strings.Contains(text, "://")
	for i, c := range []byte(text) {
		switch {
		case c == '=' && endsLikeASecretWord(text[:i]), c == '@' && hasURL:
			return true
		case c == '_' || c == '-' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z':
			run++
			long = long || run >= 16
		default:
			run = 0
			mayBeHeader = mayBeHeader || c == ':' || c == ' ' && i > 0 && text[i-1]|0x20 == 'r'
		}
	}
	return long && holds(text, shapeCues...) ||
		mayBeHeader && holds(strings.ToLower(text), "bearer ", "authorization:", "key:")
}

var shapeCues = strings.Fields("claw_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ npm_ glpat- sk- xox hvs. AKIA AGE-")

// endsLikeASecretWord goes by the last two letters, in which no other letter can stand for an ASCII one.
func endsLikeASecretWord(text string) bool {
	return slices.Contains([]string{"en", "et", "rd", "wd", "ey"}, strings.ToLower(text[max(0, len(text)-2):]))
}

func holds(text string, cues ...string) bool {
	return slices.ContainsFunc(cues, func(cue string) bool { return strings.Contains(text, cue) })
}
