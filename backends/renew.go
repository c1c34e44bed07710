package backends

import (
	"context"
	"time"
)

// maxRenewals is how often in a minute one source is renewed early. A session can provoke a 401 at will.
const maxRenewals = 10

// Renew is Fetch after a server has refused a value. All who report the same one share a single new value.
// It returns the refused value if the source has been renewed too often.
func (v *Cache) Renew(ctx context.Context, name string, source Source, refused string) (string, error) {
	v.mu.Lock()
	e := v.entry(source)
	if time.Since(e.renewedSince) > time.Minute {
		e.renewedSince = time.Now()
		e.renewals = 0
	}
	if e.cached.value == refused && e.renewals < maxRenewals {
		e.renewals++
		e.expire()
	}
	v.mu.Unlock()
	return v.Fetch(ctx, name, source, nil)
}

// DropMinted forgets the access tokens, since what they were minted from may have changed.
func (v *Cache) DropMinted() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, e := range v.entries {
		if _, ok := e.source.from.(OAuth2); ok {
			e.expire()
		}
	}
}

func (e *entry) expire() {
	e.cached = secret{}
	e.fresh = time.Time{}
}

// renewAt returns when to replace a value that expires.
func (s Source) renewAt(now, expires time.Time) time.Time {
	_, isOAuth := s.from.(OAuth2)
	_, isKube := s.from.(kubeContext)
	if isOAuth || isKube || s.awsKeys { // these may last less than renewAhead
		return expires.Add(-min(renewAhead, expires.Sub(now)/4))
	}
	return expires.Add(-renewAhead)
}
