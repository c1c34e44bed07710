package proxy_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"clawagent/test/internal/rig"
)

func TestEndingASessionCutsEverything(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	var serving atomic.Int32
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		serving.Add(1)
		defer serving.Add(-1)
		for r.URL.Path == "/flood" && r.Context().Err() == nil {
			_, _ = rw.Write(make([]byte, 1<<16))
		}
		live(rw, r)
	})
	w.Config(token + u.Config("api.test", "h1.test", "tunnel.test") + routes)
	hold := func(c *client) map[string]io.Reader {
		streams := map[string]io.Reader{"WebSocket": c.webSocket("api.test")}
		expectNext(t, streams["WebSocket"], covered)
		for name, reply := range map[string]stream{
			"h1 stream": c.tunnel("h1.test:443").ask("GET /events", "Host: h1.test"),
			"h2 stream": send(t, c.h2, "GET", "https://api.test/events", nil),
			"tunnel":    c.tunnel("tunnel.test:443").ask("GET /events", "Host: tunnel.test"),
		} {
			expectNext(t, reply.Body, "data: 1\n\n")
			streams[name] = reply.Body
		}
		streams["stalled download"] = c.tunnel("h1.test:443").ask("GET /flood", "Host: h1.test").Body
		idle := c.tunnel("api.test:443")
		idle.ask("GET /", "Host: api.test").expect(t, 200, "authorised")
		streams["idle connection"] = idle.in
		return streams
	}
	cut := func(streams map[string]io.Reader) {
		for name, from := range streams {
			// A reply must not look whole. The others have no end that could be mistaken.
			if _, err := io.Copy(io.Discard, from); err == nil && name != "WebSocket" && name != "idle connection" || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("the %s was not broken off: %v", name, err)
			}
		}
	}
	c, other := open(w), open(w)
	streams, spared := hold(c), other.webSocket("api.test")
	w.Run("clawagent", "revoke", c.ID).OK().Says("6 connections", "token")
	cut(streams)
	w.Eventually("the server has lost the session's connections", func() bool { return serving.Load() == 1 })
	asked := len(u.Requests())
	c.refused("api.test:443", 403, "was revoked")
	c.refused("tunnel.test:443", 403, "was revoked")
	c.dial().ask("GET https://api.test/", "Host: api.test", c.password()).expect(t, 403, "was revoked")
	c.Sh(`curl -sS --fail-with-body https://api.test/`).Fails().Says("was revoked")
	if len(u.Requests()) != asked {
		t.Error("a request passed after the revoke")
	}
	_, err := io.WriteString(spared, "still here")
	must(t, err)
	expectNext(t, spared, covered+"still here")

	streams = hold(other)
	other.Close().OK()
	cut(streams)
}

func TestExpiryCutsStreams(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(token + w.Upstream(live).Config("api.test") + routes)
	w.Inside(`true`).OK()
	w.Inside(`curl -sSN https://api.test/events && exit; curl -sS --fail-with-body https://api.test/`, "--ttl", "3s").Fails().Says("has expired")
}

func TestConnectionLimit(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(token + w.Upstream(verdict).Config("api.test") + routes)
	c, other := open(w), open(w)
	var idle []*wire
	for range 1024 {
		idle = append(idle, c.dial())
	}
	c.refused("api.test:443", 503, "limit of 1024 connections")
	c.Sh(`claw-run curl -sS --fail-with-body https://api.test/`).Fails().Says("limit of 1024 connections")
	send(t, other.h1, "GET", "https://api.test/", nil).expect(t, 200, "authorised")
	_ = idle[0].Close()
	w.Eventually("there is room again", func() bool {
		conn, reply := c.connect("api.test:443")
		_ = conn.Close()
		return reply.StatusCode == http.StatusOK
	})
}
