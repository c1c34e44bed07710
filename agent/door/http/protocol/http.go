package protocol

import (
	"errors"
	"fmt"
	"mime"
	"slices"
	"strings"

	"clawagent/agent/policy/rule"
)

// Paths returns each path that a server may take the request's for, decoded and with no final slash.
func (r *Request) Paths() []string {
	_, all := rule.PathReadings(r.Path)
	var paths []string
	for _, path := range all {
		path = strings.TrimSuffix(path, "/")
		if !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// ErrAmbiguousPath refuses a request whose operations depend on how its path is read.
var ErrAmbiguousPath = errors.New(
	"servers differ on how to read this path; write it with no //, dot segment, backslash, semicolon or %2F")

// Reaches reports whether a server may hand the request to what is mounted at a path.
// Many take /graphql/x and /GraphQL.json for /graphql.
func (r *Request) Reaches(mount string) bool {
	mount = strings.TrimSuffix(mount, "/")
	return slices.ContainsFunc(r.Paths(), func(path string) bool {
		if len(path) < len(mount) || !strings.EqualFold(path[:len(mount)], mount) {
			return false
		}
		return len(path) == len(mount) || path[len(mount)] == '/' || path[len(mount)] == '.'
	})
}

// MediaType returns the type of a body of text, which must be in UTF-8.
func (r *Request) MediaType() (string, error) {
	types := r.Header["Content-Type"]
	if len(types) != 1 {
		return "", errors.New("it needs one Content-Type header; send application/json")
	}
	if types[0] == "application/json" {
		return types[0], nil
	}
	media, parameters, err := mime.ParseMediaType(types[0])
	if err != nil {
		return "", errors.New("its Content-Type cannot be read; send application/json")
	}
	if charset, ok := parameters["charset"]; ok && !strings.EqualFold(charset, "utf-8") {
		return "", fmt.Errorf("rules cannot read the charset %.40q; send UTF-8", charset)
	}
	return media, nil
}
