package run

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"clawagent/internal/redact"
	"clawagent/sandbox/inherit"
)

var (
	// These point at things that the sandbox cannot reach, or that the session sets anew.
	hostOnly = regexp.MustCompile(`^(CLAW_|DBUS_|SSH_A(UTH|GENT)_|GPG_AGENT_|TMUX)|` +
		`^(DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|DOCKER_HOST|STY)$`)
	// Each would win over the session's proxy in some program.
	ownProxy = regexp.MustCompile(`(?i)^((https?|all|ftp|no)_proxy|` +
		`(npm_config|yarn|pip|cargo|global_agent)_(https?[_-]|no_?)?proxy)$`)
	gitSetting = regexp.MustCompile(`^GIT_CONFIG_(COUNT|(KEY|VALUE)_\d+)$`)
)

// filterEnv returns the variables that may enter a sandbox, and the names of
// those held back because they look like credentials.
func filterEnv(environ, pass []string) (kept, withheld []string) {
	git := map[string]string{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		switch {
		case gitSetting.MatchString(name):
			git[name] = value
		case slices.Contains(pass, name):
			kept = append(kept, variable)
		case hostOnly.MatchString(name), ownProxy.MatchString(name):
		case name == "GIT_CONFIG_PARAMETERS" && slices.ContainsFunc(strings.FieldsFunc(value, endsGitKey), inherit.IsGitProxy):
		case value != "" && (redact.IsSecretName(name) || redact.LooksSecret(value)):
			withheld = append(withheld, name)
		default:
			kept = append(kept, variable)
		}
	}
	gitKept, gitWithheld := filterGitSettings(git, pass)
	withheld = append(withheld, gitWithheld...)
	slices.Sort(withheld)
	return append(kept, gitKept...), withheld
}

// endsGitKey splits what `git -c` passes on, which is 'key'='value' or 'key=value'.
func endsGitKey(r rune) bool { return r == '\'' || r == '=' }

// filterGitSettings judges git's numbered variables in pairs, and numbers the rest anew: git stops at a gap.
func filterGitSettings(variables map[string]string, pass []string) (kept, withheld []string) {
	count, _ := strconv.Atoi(variables["GIT_CONFIG_COUNT"])
	next := 0
	for i := range min(count, len(variables)) {
		keyName := "GIT_CONFIG_KEY_" + strconv.Itoa(i)
		valueName := "GIT_CONFIG_VALUE_" + strconv.Itoa(i)
		key, value := variables[keyName], variables[valueName]
		passed := slices.Contains(pass, keyName) || slices.Contains(pass, valueName)
		switch {
		case key == "", !passed && inherit.IsGitProxy(key):
		case !passed && inherit.IsGitSecret(key, value):
			withheld = append(withheld, valueName)
		default:
			kept = append(kept, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", next, key))
			kept = append(kept, fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", next, value))
			next++
		}
	}
	if next > 0 {
		kept = append(kept, "GIT_CONFIG_COUNT="+strconv.Itoa(next))
	}
	return kept, withheld
}
