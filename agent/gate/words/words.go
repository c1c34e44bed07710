// Package words keeps the gate's lists of names short to write and free at start-up.
package words

import (
	"slices"
	"strings"
)

// A List is names with spaces or line breaks between them.
type List string

// Has reports whether name is in the list.
func (l List) Has(name string) bool {
	if name == "" || strings.ContainsAny(name, " \n\t") {
		return false
	}
	for from := 0; ; from++ {
		i := strings.Index(string(l[from:]), name)
		if i < 0 {
			return false
		}
		from += i
		if end := from + len(name); (from == 0 || l[from-1] <= ' ') && (end == len(l) || l[end] <= ' ') {
			return true
		}
	}
}

// HasAny reports whether one of the names is in the list.
func (l List) HasAny(names []string) bool { return slices.ContainsFunc(names, l.Has) }

// In reports whether text holds one of the list's names, even inside a word.
func (l List) In(text string) bool {
	for name := range strings.FieldsSeq(string(l)) {
		if strings.Contains(text, name) {
			return true
		}
	}
	return false
}
