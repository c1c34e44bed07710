package snapshot

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"clawagent/internal/safefs"
)

// An allowance is what an ignored folder may still hold and be covered.
type allowance struct {
	entries int
	bytes   int64
}

func (a *allowance) covers(dir string) bool {
	entries, _ := list(dir, a.entries+1)
	a.entries -= len(entries)
	for _, e := range entries {
		a.bytes -= e.Size
		if a.entries < 0 || a.bytes < 0 || e.Mode.IsDir() && !a.covers(dir+"/"+e.Name) {
			return false
		}
	}
	return true
}

// ignores returns the text of a folder's ignore rules.
func (c *scan) ignores(path string, entries []Entry) string {
	if _, known := c.base.Folders[path]; known && c.again {
		return c.base.Ignores[path]
	}
	dir := filepath.Join(c.root, path)
	var files []string
	if find(entries, ".git").Mode.IsDir() {
		files = append(files, dir+"/.git/info/exclude")
	}
	if find(entries, ".gitignore").Mode.IsFile() {
		files = append(files, dir+"/.gitignore")
	}
	var text strings.Builder
	if path == "" && c.GlobalIgnore != "" {
		text.WriteString(strings.TrimPrefix(c.GlobalIgnore, "\ufeff") + "\n")
	}
	for _, file := range files {
		if content, err := safefs.ReadFile(file, 1<<20); err == nil {
			text.WriteString(strings.TrimPrefix(string(content), "\ufeff") + "\n")
		}
	}
	return text.String()
}

func withRules(rules []gitignore.Pattern, path, text string) []gitignore.Pattern {
	var domain []string
	if path != "" && text != "" {
		domain = strings.Split(path, "/")
	}
	rules = slices.Clip(rules)
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		if strings.TrimSpace(line) != "" && line[0] != '#' {
			rules = append(rules, gitignore.ParsePattern(line, domain))
		}
	}
	return rules
}

func (f folder) ignores(e *Entry) bool {
	return len(f.rules) > 0 &&
		gitignore.NewMatcher(f.rules).Match(strings.Split(join(f.path, e.Name), "/"), e.Mode.IsDir())
}
