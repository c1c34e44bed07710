package mask

import "regexp"

const secretWord = `(?i:token|secret|password|passwd|api[-_]?key)`

var (
	shaped = regexp.MustCompile(
		`\b(?:claw_[0-9a-f]+_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abpr]-|npm_|hvs\.|AKIA|AGE-SECRET-KEY-)[\w-]{16,}`,
	)
	named = regexp.MustCompile(
		`(` + secretWord + `=|(?i:authorization|x-api-key): *(?:\w+ +)?|(?i:bearer) +)[^\s&"']+|(://[^/@:\s]*:)[^/@\s]+(@)`,
	)
	flag = regexp.MustCompile(`^--?[\w-]*` + secretWord + `$`)
)

// Guess masks what only looks like a secret, for the log: a caller may hold
// secrets that the daemon has never seen.
func Guess(text string) string {
	if len(text) < len("token=x") {
		return text
	}
	return named.ReplaceAllString(shaped.ReplaceAllString(text, Marker), "${1}${2}"+Marker+"${3}")
}

// IsSecretFlag reports whether the argument after this one is likely a secret.
func IsSecretFlag(arg string) bool { return flag.MatchString(arg) }
