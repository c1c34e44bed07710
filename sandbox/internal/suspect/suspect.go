// Package suspect tells whether a setting looks like a credential, by its name or by its value.
package suspect

import (
	"regexp"
	"strings"
)

var (
	name = regexp.MustCompile(`(?i)TOKEN($|_)|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY|` +
		`(^|_)(KEY|PASS|PAT|AUTH|COOKIE|DSN)($|_)|^(BW|OP)_SESSION|_PWD$`)

	// token finds the forms that providers give their tokens.
	token = regexp.MustCompile(`^(gh[pousr]_|github_pat_|glpat-|sk-|xox[abpr]-|npm_|hvs\.|AKIA|AGE-SECRET-KEY-)\S{12}|` +
		`\b(gh[pousr]_|github_pat_|glpat-|xox[abpr]-|sk-ant-|sk-proj-|[sr]k_live_|AGE-SECRET-KEY-)[\w-]{12}|` +
		`\b(npm_|hf_|AIza|pypi-Ag)[A-Za-z0-9][\w-]{29}|[\s=:"'](sk-|hvs\.)[\w-]{20}|\bA[KS]IA[A-Z0-9]{16}|` +
		`\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.|PRIVATE KEY( BLOCK)?-----|hooks\.slack\.com/services/`)

	// labelled finds a header, flag, parameter or JSON field that says what it holds. A $ starts a reference.
	labelled = regexp.MustCompile(`(?i)(authorization|private-token|api-key|cookie): *[^\s$]|\bbearer +[\w.~+/-]{8}|` +
		`(token|secret|passw(or)?d|api[_-]?key|_auth|accountkey|[?&]sig)(=["']?|": *")[^\s"'$&;]{4}|` +
		`--(token|password|api-key) +[^\s$-]|(^|\s)(-u|--user) +[a-z][\w.-]*:[^\s$]{6}|:[^\s:@$]+@(tcp|unix)\(`)

	userinfo = regexp.MustCompile(`(?i)([a-z][a-z0-9+.-]*)://([^/\s?#]*)@`)
	// account is what is taken for a user's name where a token could stand as well.
	account = regexp.MustCompile(`^[a-z]{0,10}$`)
)

// Name reports whether a variable of this name is likely to hold a credential.
func Name(variable string) bool { return name.MatchString(variable) }

// Value reports whether a credential seems to be somewhere in the text.
func Value(text string) bool {
	if token.MatchString(text) || labelled.MatchString(text) {
		return true
	}
	if !strings.Contains(text, "@") {
		return false
	}
	for _, url := range userinfo.FindAllStringSubmatch(text, -1) {
		scheme, user := strings.ToLower(url[1]), url[2]
		takesToken := strings.Contains(scheme, "http") || strings.HasPrefix(scheme, "redis")
		if strings.Contains(user, ":") || takesToken && !account.MatchString(user) {
			return true
		}
	}
	return false
}

// WithoutLogin takes the user and password out of each URL in the text.
func WithoutLogin(text string) string {
	return userinfo.ReplaceAllStringFunc(text, func(url string) string {
		if strings.HasPrefix(url, "ssh://") && !Value(url) {
			return url
		}
		scheme, _, _ := strings.Cut(url, "://")
		return scheme + "://"
	})
}

var gitLogin = regexp.MustCompile(`(?i)^credential\.|\.(extraheader|cookiefile|sslkey|askpass)$|token|pass(word)?$|secret`)

var gitNetwork = regexp.MustCompile(`(?i)^(https?|remote)\.(.*\.)?(proxy|sslcainfo|sslcapath)$`)

// GitProxy reports whether a setting of git's would win over the session's proxy or its CA.
func GitProxy(key string) bool { return gitNetwork.MatchString(key) }

// GitSetting reports whether a setting of git's holds a credential, or leads to one.
func GitSetting(key, value string) bool {
	return Value(key) || Value(value) || gitLogin.MatchString(key) && value != ""
}
