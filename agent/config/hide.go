package config

import (
	"path/filepath"
	"regexp"
	"strings"

	"clawagent/internal/userdir"
)

// hideKey matches an item of a profile's hide, the one list of paths that may be relative.
var hideKey = regexp.MustCompile(`^profiles\..+\.hide\.\d+$`)

var alternatives = regexp.MustCompile(`\{.*,.*\}`)

// hidden reads such an item. What would match nothing without a word is refused.
func (d *decoder) hidden(key, text string) string {
	path := filepath.Clean(userdir.Expand(text))
	if filepath.IsAbs(path) && !strings.ContainsAny(path, "*?\x00") {
		return path // a name may hold brackets and braces
	}
	_, err := filepath.Match(path, "")
	switch {
	case text == "":
		return ""
	case err != nil || strings.Contains(path, "\x00"):
		d.fail(key, "%q is not a pattern; close each [ with ]", text)
	case path == "." || path == "**":
		d.fail(key, "%q would hide the whole workspace; name what is in it", text)
	case strings.ContainsRune("~$!", rune(text[0])) && !filepath.IsAbs(path):
		d.fail(key, "%q would hide nothing; start it with / or ~/, or with a name in the workspace", text)
	case alternatives.MatchString(path):
		d.fail(key, "%q has braces, which are not expanded; list each path", text)
	}
	return path
}
