package mirror

import "strings"

// FindSecrets returns the keys, joined by dots, of what would be left out of settings for being secret.
func FindSecrets(settings Object) []string {
	cleaner := scrubber{moved: strings.NewReplacer()}
	cleaner.object(settings, nil)
	return cleaner.removed
}
