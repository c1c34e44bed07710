package rule

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A PathRule matches HTTP requests. It is written `[METHOD ]PATH`.
type PathRule struct {
	method string
	path   *regexp.Regexp
}

var methods = []string{"*", "GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "TRACE"}

// ParsePathRule reads a rule, in whose path * is one segment and ** is any text.
func ParsePathRule(text string) (PathRule, error) {
	r := PathRule{method: "*"}
	text = strings.TrimSpace(text)
	if method, rest, ok := strings.Cut(text, " "); ok && !strings.Contains(method, "/") {
		r.method = strings.ToUpper(method)
		text = strings.TrimSpace(rest)
	}
	if !slices.Contains(methods, r.method) {
		return r, fmt.Errorf("%q is not a method; write one of %s", r.method, strings.Join(methods, ", "))
	}
	if !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "**") {
		return r, fmt.Errorf("%q would match no path; write a rule like 'DELETE /repos/**'", text)
	}
	pattern := strings.NewReplacer(`\*\*`, `.*`, `\*`, `[^/]+`).Replace(regexp.QuoteMeta(unescapePath(text)))
	var err error
	if r.path, err = regexp.Compile(`(?s)^` + pattern + `$`); err != nil {
		return r, fmt.Errorf("%q is not UTF-8 once decoded; put * in place of that part", text)
	}
	return r, nil
}

// Matches reports whether the rule covers a method in upper case and one reading of a path.
func (r PathRule) Matches(method, path string) bool {
	return (r.method == "*" || r.method == method) && r.path.MatchString(path)
}
