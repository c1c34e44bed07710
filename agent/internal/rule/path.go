package rule

import (
	"fmt"
	"slices"
	"strings"
)

// A PathRule matches HTTP requests. It is written `[METHOD ]PATH`.
type PathRule struct {
	method string
	exact  glob
	loose  glob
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
	const segment = `[^/]+`
	var err error
	if r.exact, err = compileGlob(unescapePath(text), segment, false); err != nil {
		return r, fmt.Errorf("%q %w", text, err)
	}
	r.loose, err = compileGlob(unescapePath(text), segment, true)
	return r, err
}

// Matches reports whether the rule covers a method in upper case and one reading of a path, to the letter.
func (r PathRule) Matches(method, path string, remotes ...string) bool {
	return (r.method == "*" || r.method == method) && r.exact.matches(path, remotes)
}

// Catches is Matches for a rule that denies or asks. Many servers ignore letter case, and answer HEAD by running GET.
func (r PathRule) Catches(method, path string, remotes []string) bool {
	sameMethod := r.method == "*" || r.method == method || r.method == "GET" && method == "HEAD"
	return sameMethod && r.loose.matches(path, remotes)
}
