// Package credentials_test tries each kind of credential against stand-ins. test/heavy has the real servers.
package credentials_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"clawagent/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// An echo is a server that answers each request with the request, and keeps it.
type echo struct {
	*rig.Upstream
	t    testing.TB
	mu   sync.Mutex
	last string
}

func newEcho(w *rig.World) *echo {
	e := &echo{t: w.T}
	e.Upstream = w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e.mu.Lock()
		defer e.mu.Unlock()
		e.last = fmt.Sprintf("%s %s [%s] %s", r.Method, r.RequestURI, r.Header.Get("Authorization"), body)
		_, _ = io.WriteString(rw, e.last)
	})
	return e
}

// got checks that the last request held each text.
func (e *echo) got(texts ...string) {
	e.t.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, text := range texts {
		if !strings.Contains(e.last, text) {
			e.t.Errorf("the server got %q, without %q", e.last, text)
		}
	}
}

// refuses checks that each line is refused, for a reason, before it reaches the server.
func (e *echo) refuses(s *rig.Session, reason string, lines ...string) {
	e.t.Helper()
	before := len(e.Requests())
	for _, line := range lines {
		s.Sh(line).Says(reason)
		if len(e.Requests()) > before {
			e.t.Fatalf("%s reached the server", line)
		}
	}
}

// token is a made-up secret that needs no escaping.
const token = "700000001:made-up-token-5d1e9b7c42"

// preset runs `init --tool`, stores token under each name, and opens a session.
func preset(w *rig.World, config, tool string, names ...string) *rig.Session {
	w.T.Helper()
	w.Config(config + "profiles: {default: {}}\n")
	steps := w.Run("clawagent", "init", "--no-systemd", "--tool", tool).OK()
	for _, name := range names {
		steps.Says("clawagent secret set " + name)
		w.Sh("echo " + token + " | clawagent secret set " + name).OK()
	}
	return w.Open()
}
