package sandbox

import (
	"regexp"
	"slices"
	"strings"
)

var (
	secretName = regexp.MustCompile(
		`(?i)TOKEN($|_)|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY|(^|_)(KEY|PASS|PAT|AUTH|COOKIE|DSN)($|_)|^(BW|OP)_SESSION|_PWD$`,
	)
	secretValue = regexp.MustCompile(
		`://[^/@:\s]*:[^/@\s]+@|^(gh[pousr]_|github_pat_|glpat-|sk-|xox[abpr]-|npm_|hvs\.|AKIA|AGE-SECRET-KEY-)\S{12}|PRIVATE KEY-----`,
	)
	// These point at things that the sandbox cannot reach, or that the session sets anew.
	hostOnly = regexp.MustCompile(
		`^(CLAW_|DBUS_|SSH_A(UTH|GENT)_|GPG_AGENT_|TMUX)|^(DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|DOCKER_HOST|STY)$|^(?i:(https?|all|ftp|no)_proxy)$`,
	)
)

// filterEnv returns the variables that may enter a sandbox, and the names of
// those held back because they look like credentials.
func filterEnv(environ, pass []string) (kept, withheld []string) {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		switch {
		case slices.Contains(pass, name):
			kept = append(kept, variable)
		case hostOnly.MatchString(name):
		case value != "" && (secretName.MatchString(name) || secretValue.MatchString(value)):
			withheld = append(withheld, name)
		default:
			kept = append(kept, variable)
		}
	}
	slices.Sort(withheld)
	return kept, withheld
}
