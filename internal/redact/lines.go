package redact

import (
	"regexp"
	"strings"
)

// word is a value such as v1, Config or eu-west-1.
const word = `[A-Z]?[a-z_./-]{0,18}\d{0,2}`

var (
	// frame matches a line that only gives a file its shape: PEM's armour, a section, a bracket, a plain word's setting.
	frame     = regexp.MustCompile(`^(-----(BEGIN|END) .*|\[[\w -]*\]|\W*|(- )?"?[\w.-]+"?(:|(: | = )\W*` + word + `\W*))$`)
	sensitive = regexp.MustCompile(`(?i)(token|secret|pass|key|pin|auth).*[:=] *[^ {\[]`)
)

// lines lists the lines of a secret that has several, since a program may indent or number them.
// Those that any file of its kind has are left out, or `apiVersion: v1` would vanish from all output.
func lines(secret string) (all []string) {
	if !strings.Contains(secret, "\n") {
		return nil
	}
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		if !frame.MatchString(line) || sensitive.MatchString(line) {
			all = append(all, line)
		}
	}
	return all
}
