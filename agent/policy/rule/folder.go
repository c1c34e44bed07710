package rule

import (
	"slices"
	"strings"
)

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
