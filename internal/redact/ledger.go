package redact

import (
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// maxValues bounds what is remembered under one name, for a source that gives a new value at every use.
	maxValues = 512
	// afterlife is how long a value is remembered once it has expired: a server's clock may be behind ours.
	afterlife = time.Hour
)

// A Ledger remembers secrets by name. An old value is kept, since it often still works.
// The zero value is ready to use.
type Ledger struct {
	mu     sync.Mutex
	values map[string][]entry // the latest last
	sets   map[string]*Set    // by the names in them
	all    *Set
}

type entry struct {
	value   string
	expires time.Time // zero if it does not
}

// Add remembers a value. When it returns, every set of that name finds it, in streams that are open too.
func (l *Ledger) Add(name, value string, expires time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	values := l.values[name]
	fresh := entry{value, expires}
	if len(values) > 0 && values[len(values)-1] == fresh {
		return
	}
	same := func(e entry) bool { return e.value == value }
	known := slices.ContainsFunc(values, same)
	values = slices.DeleteFunc(values, func(e entry) bool {
		return same(e) || !e.expires.IsZero() && time.Since(e.expires) > afterlife
	})
	if l.values == nil {
		l.values = map[string][]entry{}
	}
	l.values[name] = append(values[max(0, len(values)-maxValues+1):], fresh)
	if known {
		return
	}
	if l.all != nil {
		l.all.index.Store(nil)
	}
	for _, set := range l.sets {
		if slices.Contains(set.names, name) {
			set.index.Store(nil)
		}
	}
}

// All returns the set of every value, past and to come.
func (l *Ledger) All() *Set {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.all == nil {
		l.all = &Set{ledger: l}
	}
	return l.all
}

// Of returns the set of the values of some names, past and to come.
func (l *Ledger) Of(names []string) *Set {
	key := strings.Join(names, "\x00")
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sets == nil {
		l.sets = map[string]*Set{}
	}
	if l.sets[key] == nil {
		l.sets[key] = &Set{ledger: l, names: slices.Clone(names)}
	}
	return l.sets[key]
}

// refresh gives a set the index that Add took from it.
func (l *Ledger) refresh(set *Set) *index {
	l.mu.Lock()
	defer l.mu.Unlock()
	if current := set.index.Load(); current != nil {
		return current
	}
	var secrets []string
	for name, values := range l.values {
		if set == l.all || slices.Contains(set.names, name) {
			for _, e := range values {
				secrets = append(secrets, e.value)
			}
		}
	}
	current := newIndex(secrets)
	set.index.Store(current)
	return current
}
