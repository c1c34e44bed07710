package session

import (
	"runtime"
	"sync"
	"time"
)

// A Quota meters something that sessions use up and that comes back with time.
// A family shares one account, so that child sessions do not multiply it.
type Quota struct {
	mu       sync.Mutex
	accounts map[string]*account
}

type account struct {
	used float64
	at   time.Time
}

// Use adds amount, which may be zero or negative, and returns how much is used
// up. That falls by perSecond. All callers outside a session, whose s is nil, share an account.
func (q *Quota) Use(s *Session, amount, perSecond float64) float64 {
	id := ""
	if s != nil {
		id = s.Root().ID
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	a := q.accounts[id]
	if a == nil {
		if q.accounts == nil {
			q.accounts = map[string]*account{}
		}
		a = new(account)
		q.accounts[id] = a
		if s != nil {
			// Not when it ends: a revoked sandbox can go on making calls.
			runtime.AddCleanup(s.Root(), q.close, id)
		}
	}
	now := time.Now()
	a.used = max(0, max(0, a.used-now.Sub(a.at).Seconds()*perSecond)+amount)
	a.at = now
	return a.used
}

func (q *Quota) close(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.accounts, id)
}
