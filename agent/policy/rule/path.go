package rule

import (
	"fmt"
	"slices"
	"strings"
)

// A PathRule matches HTTP requests. It is written `[METHOD[,METHOD...] ]PATH`.
type PathRule struct {
	methods []string
	exact   glob
	loose   glob
}

var methods = []string{"*", "GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "TRACE"}

// ParsePathRule reads a rule, in whose path * is one segment and ** is any text.
func ParsePathRule(text string) (PathRule, error) {
	r := PathRule{methods: []string{"*"}}
	text = strings.TrimSpace(text)
	if method, rest, ok := strings.Cut(text, " "); ok && !strings.Contains(method, "/") {
		r.methods = strings.Split(strings.ToUpper(method), ",")
		text = strings.TrimSpace(rest)
	}
	for _, method := range r.methods {
		if !slices.Contains(methods, method) {
			return r, fmt.Errorf("%q is not a method; write one of %s", method, strings.Join(methods, ", "))
		}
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

func (r PathRule) has(method string) bool {
	return slices.Contains(r.methods, "*") || slices.Contains(r.methods, method)
}

// Matches reports whether the rule covers a method in upper case and one reading of a path, to the letter.
func (r PathRule) Matches(method, path string, remotes ...string) bool {
	return r.has(method) && r.exact.matches(path, remotes)
}

// Catches is Matches for a rule that denies or asks. Many servers ignore letter case, and answer HEAD by running GET.
func (r PathRule) Catches(method, path string, remotes []string) bool {
	sameMethod := r.has(method) || method == "HEAD" && r.has("GET")
	return sameMethod && r.loose.matches(path, remotes)
}

// within reports whether path is dir or lies below it. Both must be clean.
func within(path, dir string) bool {
	return dir != "" && (dir == "/" || path == dir || strings.HasPrefix(path, dir+"/"))
}

// InFolders reports whether a path is one of the folders or lies below one.
func InFolders(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(dir string) bool { return within(path, dir) })
}

// IntersectFolders returns the folders that hold just what both lists do.
func IntersectFolders(a, b []string) []string {
	both := []string{}
	for _, dir := range a {
		if InFolders(dir, b) {
			both = add(both, dir)
			continue
		}
		for _, other := range b {
			if within(other, dir) {
				both = add(both, other)
			}
		}
	}
	return both
}
