package egress

import (
	"crypto/tls"
	"io"
	"net/http/httptrace"
	"runtime"
	"sync"

	"clawagent/agent/internal/batch"
)

// maxShared bounds what a sharer holds.
const maxShared = 8 << 10

// ShareWrites is a GotConn hook. On an HTTP/2 connection it lets the requests that are ready at the same moment
// go out in one write, where package http would make a system call for each.
func ShareWrites(got httptrace.GotConnInfo) {
	secured, ok := got.Conn.(*tls.Conn)
	if !ok || got.Reused || secured.ConnectionState().NegotiatedProtocol != "h2" {
		return
	}
	if s, ok := secured.NetConn().(*Socket); ok {
		s.out.mu.Lock()
		defer s.out.mu.Unlock()
		s.out.to = &sharer{to: s.tcp}
	}
}

// A sharer holds a small write until the goroutines that are ready have had their turn. It waits for no others.
type sharer struct {
	mu    sync.Mutex
	to    io.Writer
	gauge batch.Gauge
	held  []byte
	err   error // of a write whose caller had already returned
}

func (s *sharer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fits := s.err == nil && len(s.held)+len(p) <= maxShared
	switch {
	case fits && len(s.held) > 0:
		s.gauge.Shared()
	case fits && s.gauge.Worthwhile():
		go s.sendSoon()
	default:
		if s.send(); s.err != nil {
			return 0, s.err
		}
		return s.to.Write(p)
	}
	s.held = append(s.held, p...)
	return len(p), nil
}

func (s *sharer) sendSoon() {
	runtime.Gosched()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.send()
}

// send writes what is held. The caller holds the mutex.
func (s *sharer) send() {
	if len(s.held) > 0 {
		_, s.err = s.to.Write(s.held)
		s.held = s.held[:0]
	}
}
