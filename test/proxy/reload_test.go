package proxy_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"clawagent/proto"
	"clawagent/test/internal/rig"
)

func reload(w *rig.World, config string) {
	w.T.Helper()
	w.Config(config)
	w.Run("clawagent", "reload").OK()
}

// echo listens on loopback and sends back what it gets.
func echo(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func (w *wire) echoes() bool {
	_, _ = io.WriteString(w, "ping\n")
	line, _ := w.in.ReadString('\n')
	return line == "ping\n"
}

func TestNarrowedEgressKeepsWhatItMeansAndCutsTheRest(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	servers := fmt.Sprintf("http_proxy: {connect_to: {'a.lib.test:1': &to '%s', 'b.lib.test:1': *to}}\n", echo(t))
	w.Config(servers + "profiles: {default: {egress: ['*.lib.test']}}\n")
	c := open(w)
	kept, _ := c.connect("a.lib.test:1")
	lost, _ := c.connect("b.lib.test:1")
	if !kept.echoes() || !lost.echoes() {
		t.Fatal("a tunnel does not work")
	}
	reload(w, servers+"profiles: {default: {egress: [a.lib.test]}}\n")
	if lost.echoes() {
		t.Error("a tunnel outlived its right")
	}
	if fresh, _ := c.connect("a.lib.test:1"); !kept.echoes() || !fresh.echoes() {
		t.Error("the host that is still listed was lost")
	}
	c.refused("b.lib.test:1", 403, "scope")
	records := w.Records()
	if got := records[len(records)-1].Missing; got != "egress b.lib.test:1" {
		t.Errorf("the record says that %q was missing", got)
	}
}

func TestARemovedRouteCutsItsStreams(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	more := make(chan struct{})
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(rw, "before")
		_ = http.NewResponseController(rw).Flush()
		<-more
		fmt.Fprintln(rw, "after")
	})
	w.Config(token + u.Config("api.test", "h1.test") + routes)
	c := open(w)
	var streams []stream
	for _, via := range []*http.Transport{c.h1, c.h2} {
		streams = append(streams, send(t, via, "GET", "https://api.test/", nil), send(t, via, "GET", "https://h1.test/", nil))
	}
	reload(w, token+u.Config("api.test", "h1.test"))
	close(more)
	for _, s := range streams {
		if body, err := io.ReadAll(s.Body); err == nil || strings.Contains(string(body), "after") {
			t.Errorf("a stream went on with %q and %v", body, err)
		}
	}
}

// With an upload stuck at the server, nothing reads the client's connection, so cutting that alone would not end it.
func TestARemovedRouteCutsAnUploadThatIsStuck(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u := w.Upstream(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	w.Config(token + u.Config("api.test", "h1.test") + routes)
	c := open(w)
	body, feed := io.Pipe()
	var sent atomic.Int64
	go func() {
		for chunk := make([]byte, 64<<10); ; sent.Add(1) {
			if _, err := feed.Write(chunk); err != nil {
				return
			}
		}
	}()
	ended := make(chan error)
	go func() {
		reply, err := (&http.Client{Transport: c.h1}).Post("https://api.test/", "text/plain", body)
		if err == nil {
			_ = reply.Body.Close()
		}
		ended <- err
	}()
	w.Eventually("the upload has begun", func() bool { return len(u.Requests()) == 1 })
	for last := int64(-1); sent.Load() != last; time.Sleep(200 * time.Millisecond) {
		last = sent.Load()
	}
	reload(w, token+u.Config("api.test", "h1.test"))
	if err := <-ended; err == nil {
		t.Error("the upload got a reply")
	}
}

func TestAnApprovalDoesNotBringBackARemovedRoute(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u := w.Upstream(verdict)
	w.Config(token + u.Config("api.test") + "  routes: [{host: api.test, " + inject + ", ask: [/merge]}]\n")
	w.Start("clawagent", "approvals", "--watch").Await("watching")
	curl := w.Start("claw-run", "--", "curl", "-sS", "https://api.test/merge")
	var waiting []proto.Approval
	w.Eventually("a person is asked", func() bool {
		must(t, json.Unmarshal([]byte(w.Run("clawagent", "approvals", "--json").OK().Stdout), &waiting))
		return len(waiting) > 0
	})
	reload(w, token+u.Config("api.test"))
	w.Run("clawagent", "approve", waiting[0].ID).OK()
	curl.Wait().Says("not in this session's scope")
	if n := len(u.Requests()); n > 0 {
		t.Errorf("%d requests reached the server", n)
	}
}

func TestANewSourceIsNeverSentToTheOldHosts(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	const next = "the-next-made-up-secret"
	w.Write("~/secrets/next", next)
	var leaked atomic.Bool
	u := w.Upstream(func(_ http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Authorization"), next) {
			leaked.Store(true)
		}
	})
	// Each other credential is read during a reload, which makes it last.
	config := func(file, host string) string {
		text := fmt.Sprintf("credentials:\n  token: {source: 'file:~/secrets/%s', hosts: [%s]}\n", file, host)
		for i := range 300 {
			text += fmt.Sprintf("  c%d: {source: 'file:~/secrets/token', timeout: %ds}\n", i, i+1)
		}
		return text + "profiles: {default: {env: {KEY: token}}}\n" + u.Config("api.test")
	}
	w.Config(config("token", "api.test"))
	c := open(w)
	key := c.Sh(`printf %s "$KEY"`).OK().Stdout
	var reloaded atomic.Bool
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for !reloaded.Load() {
				r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://api.test/", nil)
				r.Header.Set("Authorization", key)
				if reply, err := c.h2.RoundTrip(r); err == nil {
					_ = reply.Body.Close()
				}
			}
		})
	}
	w.Eventually("requests flow", func() bool { return len(u.Requests()) > 0 })
	reload(w, config("next", "other.test"))
	reloaded.Store(true)
	callers.Wait()
	if leaked.Load() {
		t.Error("the new secret went to the old host")
	}
}

func TestNewHostsOfACredentialGiveAToolNoReach(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u := w.Upstream(verdict)
	rest := "tools: {run: {binary: /bin/sh, env: {TOKEN: token}}}\n" +
		"profiles: {default: {tools: [run], egress: [api.test]}}\n" + u.Config("api.test", "other.test")
	w.Config(token + rest)
	s := w.Open()
	reload(w, "credentials: {token: {source: 'file:~/secrets/token', hosts: [api.test, other.test]}}\n"+rest)
	const call = `run -c 'curl -sS -H "Authorization: Bearer $TOKEN" https://%s'`
	s.Sh(fmt.Sprintf(call, "api.test")).OK().Prints("authorised\n")
	s.Sh(fmt.Sprintf(call, "other.test")).Says("not in this session's scope").Omits("authorised")
}
