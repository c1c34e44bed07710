package rule

import (
	"errors"
	"regexp"
	"strings"
)

// RemoteWord stands, in a rule, for each of the workspace's remotes.
const RemoteWord = "{remote}"

// A glob is a pattern in which * stays within one segment and ** is any text.
type glob struct {
	head *regexp.Regexp // the whole pattern, or the part before RemoteWord
	tail *regexp.Regexp // the part after RemoteWord, or nil
	fold bool
}

// compileGlob takes the expression that * stands for. With fold, letter case does not count.
func compileGlob(text, star string, fold bool) (glob, error) {
	flags := `(?s)`
	if fold {
		flags = `(?si)`
	}
	var parts []*regexp.Regexp
	for part := range strings.SplitSeq(text, RemoteWord) {
		pattern := strings.NewReplacer(`\*\*`, `.*`, `\*`, star).Replace(regexp.QuoteMeta(part))
		compiled, err := regexp.Compile(flags + `^` + pattern + `$`)
		if err != nil {
			return glob{}, errors.New("is not UTF-8 once decoded; put * in place of that part")
		}
		parts = append(parts, compiled)
	}
	switch len(parts) {
	case 1:
		return glob{parts[0], nil, fold}, nil
	case 2:
		return glob{parts[0], parts[1], fold}, nil
	}
	return glob{}, errors.New("has " + RemoteWord + " twice; keep one")
}

func (g glob) matches(text string, remotes []string) bool {
	if g.tail == nil {
		return g.head.MatchString(text)
	}
	for _, remote := range remotes {
		for start := 0; start+len(remote) <= len(text); start++ {
			end := start + len(remote)
			same := text[start:end] == remote || g.fold && strings.EqualFold(text[start:end], remote)
			if same && g.head.MatchString(text[:start]) && g.tail.MatchString(text[end:]) {
				return true
			}
		}
	}
	return false
}
