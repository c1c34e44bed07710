package approvals_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

func TestAskThroughTheProxy(t *testing.T) {
	rig.Need(t, "curl")
	w := newWorld(t, "")
	upstream := w.Upstream(func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, "merged") })
	w.Config(config + upstream.Config("api.test") + "  routes: [{host: api.test, ask: ['PUT /pulls/*/merge', 'PUT /pulls/13/*']}]\n")
	s := w.Open("--")
	const put = "curl -sS -X PUT https://api.test/pulls/"
	s.Sh(put+"1/merge?squash").Says("nobody is attached", "clawagent approve")
	id := w.approve("PUT https://api.test/pulls/1/merge?squash")
	s.Sh(put + "1/merge?admin").Says("nobody is attached")
	s.Sh(put + "1/merge?squash").Prints("merged")
	w.wantLogged(id, "http ask", "http deny", "approval approve allow", "http allow")

	w.approve("admin", "--for", "10m")
	s.Sh(put + "2/merge").Prints("merged")
	w.watch()
	call := w.start(s, put+"13/merge") // one of its two rules is not granted
	w.Run("clawagent", "deny", w.request("13/merge").ID).OK()
	call().Says("denied")
	call = w.start(s, put+"13/merge")
	w.approve("13/merge")
	call().Prints("merged")
	if n := len(upstream.Requests()); n != 3 {
		t.Errorf("the server saw %d requests, want 3", n)
	}
}

func TestAYesCoversOneBody(t *testing.T) {
	rig.Need(t, "curl")
	w := newWorld(t, "")
	upstream := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(rw, "%x  -\n", sha256.Sum256(body))
	})
	w.Config(config + upstream.Config("api.test") + "  routes: [{host: api.test, ask: ['POST /graphql']}]\n")
	s := w.Open("--")
	const post = "curl -sS -X POST https://api.test/graphql "
	stalled := w.start(s, "mkfifo stall; (sleep 300 >stall &); "+post+"--http1.1 -T . <stall")
	padding := strings.Repeat("x", 1000)
	for _, c := range []struct{ flags, body, other, shown string }{
		{"--data-binary @-", `{"query":"viewer"}`, `{"query":"delete"}`, `/graphql with a body of 18 bytes: {"query":"viewer"}`},
		{"--http1.1 -T -", "one\n\x1b[2J", "two", `8 bytes: one\n\x1b[2J`},
		{"--data-binary @-", "\xff" + padding + "a", "\xff" + padding + "b", `1002 bytes: \xff` + padding + "a"},
	} {
		w.Write("body", c.body)
		w.Write("other", c.other)
		s.Sh(post + c.flags + " <body").Says("nobody is attached")
		w.approve(c.shown)
		s.Sh(post + c.flags + " <other").Says("nobody is attached")
		s.Sh(post + c.flags + " <body").Prints(w.Sh("sha256sum <body").Stdout)
	}
	w.Run("clawagent", "log", "--json").OK().Omits("viewer")
	stalled().Says("a person must see its body")
	if n := len(upstream.Requests()); n != 3 {
		t.Errorf("the server saw %d requests, want 3", n)
	}

	// Under a grant of the rule, nothing waits for the body.
	w.approve("delete", "--session")
	w.start(s, "sleep 60 | "+post+"--http1.1 -T .")
	w.Eventually("the open stream arrives", func() bool { return len(upstream.Requests()) == 4 })
}

func TestNoYesForOnceCoversWhatWasNotShown(t *testing.T) {
	rig.Need(t, "curl", "firejail")
	w := newWorld(t, "")
	upstream := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(rw, size)
	})
	w.Config(config + upstream.Config("api.test") + "  routes: [{host: api.test, ask: ['POST /**']}]\n")
	w.Write("long", strings.Repeat(" ", 64<<10)+"!")
	for _, c := range []struct{ launcher, flags, shown, size string }{
		{"--", "--data-binary @long", "TOO LONG TO SHOW", "65537"},
		{"-- firejail", "-d abc -H Content-Encoding:br", "CANNOT BE SHOWN", "3"},
	} {
		s := w.Open(strings.Fields(c.launcher)...)
		post := "curl -sS https://api.test/ " + c.flags
		s.Sh(post).Says("nobody is attached", "--for 5m")
		id := strings.Fields(w.Run("clawagent", "approvals").Says(c.shown).Stdout)[0]
		w.Run("clawagent", "approve", id).Fails().Says("could not see all of its body", "--for")
		s.Sh(post).Says("nobody is attached")
		w.approve(c.shown, "--for", "5m")
		s.Sh(post).Prints(c.size)
	}
}

func TestAskThroughTheSSHAgent(t *testing.T) {
	rig.Need(t, "ssh-keygen")
	w := newWorld(t, `
credentials:
  key: {source: "file:~/key"}
profiles:
  default:
    ssh: [{key: key, ask: true}]
`)
	w.Sh(`ssh-keygen -q -t ed25519 -N '' -f ~/key && cp ~/key.pub .`).OK()
	s := w.Open("--")
	sign := func(text string) string { return "echo " + text + " | ssh-keygen -Y sign -n git -f key.pub" }
	s.Sh(sign("one")).Fails()
	w.Run("clawagent", "why").Says("clawagent approve")
	id := w.approve("sign")
	s.Sh(sign("two")).Fails()
	s.Sh(sign("one")).OK().Says("BEGIN SSH SIGNATURE")
	w.wantLogged(id, "ssh ask", "ssh deny", "approval approve allow", "ssh allow")
}
