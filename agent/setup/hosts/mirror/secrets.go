package mirror

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"clawagent/internal/redact"
)

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	camelHump  = pattern(`([a-z])([A-Z])`)
	secretName = pattern(`(?i)(^|[-_.])(token|secret|passw(or)?d|passphrase|credentials?|api[-_]?key)($|[-_.])` +
		`|(^|[-_.])(key|pass|pwd|pat|auth|authorization|cookie|dsn|headers)$`)
	// namesVariable matches the keys of Codex whose value is the name of a variable.
	namesVariable = pattern(`^env_key$|_env_vars?$|^env_http_headers$`)
	// reference matches a value that the host fills in from the environment.
	reference = pattern(`^(\w+ )?\$(\w+|\{(env:)?\w+\})$`)

	// shaped matches a token by the prefix that its issuer gives it.
	shaped = pattern(`\b(gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[abpr]-|npm_|hvs\.|ntn_|AKIA|AIza|AGE-SECRET-KEY-)` +
		`[\w-]{16,}|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*|hooks\.slack\.com/services/[\w/]+|\bsecret_[a-z0-9]*[A-Z]\w+`)
	// introduced matches a secret by what comes before it, which is the first group.
	introduced = pattern(`(?i)((?:token|secret|pass(?:w(?:or)?d)?|api[-_]?key|[?&_]key|_pwd)=["']?|bearer +` +
		`|authorization: *(?:basic|token) +|x-api-key: *)[^\s&"'$][^\s&"']*`)
	login = pattern(`://([^/@:\s]*:[^/@\s$]+|[\w-]{16,})@`)
	// assigned matches a long literal that a script gives to a variable with a secret's name.
	assigned = pattern(`(?i)((?:token|secret|passw(?:or)?d|api[-_]?key)["']? *[=:] *["']?|bearer )([\w+/-]{12,})`)
	// random matches what may be a key with no name, but not a digest or commit after its sign.
	random = pattern(`(^|[^[:alnum:]:@#])([[:alnum:]]{20,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})`)
)

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

func isSecretKey(key string) bool {
	return secretName().MatchString(camelHump().ReplaceAllString(key, "${1}_${2}"))
}

// A scrubber takes the secrets out of settings.
type scrubber struct {
	moved   *strings.Replacer
	removed []string // their keys
}

func (s *scrubber) object(o Object, path []string) Object {
	clean := Object{}
	for _, key := range slices.Sorted(maps.Keys(o)) {
		if namesVariable().MatchString(key) {
			clean[key] = o[key]
			continue
		}
		at := append(slices.Clip(path), key)
		if text, ok := o[key].(string); ok && isSecret(text, at) {
			s.remove(at)
			continue
		}
		clean[s.moved.Replace(key)] = s.value(o[key], at)
	}
	return clean
}

func (s *scrubber) remove(path []string) {
	if name := strings.Join(path, "."); !slices.Contains(s.removed, name) {
		s.removed = append(s.removed, name)
	}
}

// isSecret reports whether all of a member is to go.
func isSecret(text string, path []string) bool {
	if text == "" || reference().MatchString(text) {
		return false
	}
	var parent string
	if len(path) > 1 {
		parent = strings.ToLower(path[len(path)-2])
	}
	return isSecretKey(path[len(path)-1]) || strings.HasSuffix(parent, "headers") ||
		(parent == "env" || parent == "set") && scrubWord(text) != text
}

func (s *scrubber) value(value any, path []string) any {
	switch value := value.(type) {
	case Object:
		return s.object(value, path)
	case []any:
		clean := make([]any, len(value))
		afterFlag := false
		for i, item := range value {
			text, _ := item.(string)
			clean[i] = s.value(item, path)
			if afterFlag && text != "" && text[0] != '-' && !reference().MatchString(text) {
				clean[i] = redact.Marker
				s.remove(path)
			}
			afterFlag = strings.HasPrefix(text, "-") && !strings.Contains(text, "=") && isSecretKey(text)
		}
		return clean
	case string:
		clean := scrubText(value)
		if key := strings.ToLower(path[len(path)-1]); key == "args" || strings.HasSuffix(key, "url") {
			clean = scrubWord(value)
		}
		if clean != value {
			s.remove(path)
		}
		return s.moved.Replace(clean)
	}
	return value
}

func scrubText(text string) string {
	text = shaped().ReplaceAllString(text, redact.Marker)
	text = introduced().ReplaceAllString(text, "${1}"+redact.Marker)
	return login().ReplaceAllString(text, "://"+redact.Marker+"@")
}

// scrubWord is for an argument, a URL or a variable's value, where a key may stand with no name.
func scrubWord(text string) string {
	text = scrubText(text)
	if strings.HasPrefix(text, "/") {
		return text
	}
	return random().ReplaceAllStringFunc(text, func(match string) string {
		if !hasDigit(match) && len(match) < 25 { // it may be a long word
			return match
		}
		return random().ReplaceAllString(match, "${1}"+redact.Marker)
	})
}

// cues spare most files the patterns, which are slow.
var cues = strings.Fields("token secret passw key bearer ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- sk- k_live_ " +
	"xox npm_ hvs. akia aiza hooks.slack.com")

// scrubFile takes the plainest secrets out of an instruction or a script. A word with no digit in it is
// taken for prose or code.
func scrubFile(text []byte) []byte {
	const longestLine = 4 << 10 // a longer one is a bundler's work
	if !utf8.Valid(text) {
		return text
	}
	if bytes.Contains(text, []byte("PRIVATE KEY-----")) {
		text = shaped().ReplaceAllFunc(text, markIfRandom)
	}
	clean := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		lower := strings.ToLower(string(line))
		if len(line) <= longestLine && slices.ContainsFunc(cues, func(cue string) bool { return strings.Contains(lower, cue) }) {
			line = shaped().ReplaceAllFunc(line, markIfRandom)
			line = assigned().ReplaceAllFunc(line, markAssigned)
		}
		clean = append(clean, line...)
	}
	return clean
}

func markIfRandom(match []byte) []byte {
	if hasDigit(string(match)) {
		return []byte(redact.Marker)
	}
	return match
}

func markAssigned(match []byte) []byte {
	groups := assigned().FindSubmatch(match)
	digits := 0
	for _, c := range groups[2] {
		if '0' <= c && c <= '9' {
			digits++
		}
	}
	if digits < 3 { // more likely a name, such as base64Decoded
		return match
	}
	return slices.Concat(groups[1], []byte(redact.Marker))
}
