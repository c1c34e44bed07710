package mirror

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"clawagent/internal/redact"
)

var (
	// namesVariable matches the keys of Codex whose value is the name of a variable.
	namesVariable = regexp.MustCompile(`^env_key$|_env_vars?$|^env_http_headers$`)
	// reference matches a value that the host fills in from the environment.
	reference = regexp.MustCompile(`^(\w+ )?\$(\w+|\{(env:)?\w+\})$`)
)

func isSecretKey(key string) bool {
	return redact.IsSecretName(key) || strings.HasSuffix(strings.ToLower(key), "headers")
}

// A scrubber takes the secrets out of settings.
type scrubber struct {
	moved   *strings.Replacer
	removed []string // their keys
}

func (s *scrubber) object(o Object, path []string) Object {
	clean := Object{}
	for _, key := range slices.Sorted(maps.Keys(o)) {
		if namesVariable.MatchString(key) {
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
	if text == "" || reference.MatchString(text) {
		return false
	}
	var parent string
	if len(path) > 1 {
		parent = strings.ToLower(path[len(path)-2])
	}
	return isSecretKey(path[len(path)-1]) || strings.HasSuffix(parent, "headers") ||
		(parent == "env" || parent == "set") && redact.Word(text) != text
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
			if afterFlag && text != "" && text[0] != '-' && !reference.MatchString(text) {
				clean[i] = redact.Marker
				s.remove(path)
			}
			afterFlag = strings.HasPrefix(text, "-") && !strings.Contains(text, "=") && isSecretKey(text)
		}
		return clean
	case string:
		clean := redact.Setting(value)
		if key := strings.ToLower(path[len(path)-1]); key == "args" || strings.HasSuffix(key, "url") {
			clean = redact.Word(value)
		}
		if clean != value {
			s.remove(path)
		}
		return s.moved.Replace(clean)
	}
	return value
}

// FindSecrets returns the keys, joined by dots, of what would be left out of settings for being secret.
func FindSecrets(settings Object) []string {
	cleaner := scrubber{moved: strings.NewReplacer()}
	cleaner.object(settings, nil)
	return cleaner.removed
}
