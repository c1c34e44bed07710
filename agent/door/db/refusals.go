package db

import (
	"bytes"
	"crypto/rand"
	"sync"
)

const (
	standInPrefix = "clawagent_refused_"
	standInLength = len(standInPrefix) + 8
	// maxRefusals is how many refusals may be on their way through one pipeline and still be explained.
	maxRefusals = 1024
)

// refusals holds the reasons for stand-ins that the server has not answered yet.
type refusals struct {
	mu      sync.Mutex
	reasons map[string]string
}

func (r *refusals) add(reason string) (standIn string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reasons == nil || len(r.reasons) >= maxRefusals {
		r.reasons = map[string]string{}
	}
	standIn = standInPrefix + rand.Text()[:8]
	r.reasons[standIn] = "clawagent: " + reason[:min(len(reason), MaxLogged)]
	return standIn
}

func (r *refusals) find(serverError []byte) (string, bool) {
	i := bytes.Index(serverError, []byte(standInPrefix))
	if i < 0 || len(serverError) < i+standInLength {
		return "", false
	}
	standIn := string(serverError[i : i+standInLength])
	r.mu.Lock()
	defer r.mu.Unlock()
	reason, ok := r.reasons[standIn]
	delete(r.reasons, standIn)
	return reason, ok
}
