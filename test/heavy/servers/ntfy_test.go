//go:build heavy

package servers_test

import (
	"encoding/json"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

type notification struct {
	Message string
	Actions []struct{ Label, URL, Body string }
}

func TestAskingOnNtfy(t *testing.T) {
	w := newWorld(t, "ntfy/bin/ntfy")
	address := "127.0.0.1:" + rig.FreePort()
	w.Env = append(w.Env, "NTFY_AUTH_FILE="+w.Path("~/users.db"), "NTFY_AUTH_DEFAULT_ACCESS=deny-all", "NTFY_PASSWORD=made-up")
	w.Start("ntfy", "serve", "--listen-http", address, "--visitor-request-limit-exempt-hosts", "127.0.0.1")
	w.Eventually("ntfy is up", func() bool { return w.Sh("curl -fs http://"+address+"/v1/health").Status == 0 })
	w.Sh(`ntfy user add me && ntfy access me 'mine*' rw && ntfy access everyone mine-answers write-only`).OK()
	token := regexp.MustCompile(`tk_\w+`).FindString(w.Sh(`ntfy token add me 2>&1`).OK().Stdout)
	w.Write("~/secrets/ntfy", token)
	u := w.Upstream(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}).ServeHTTP)
	w.Config(`credentials: {ntfy: {source: "file:~/secrets/ntfy"}}
tools: {hub: {binary: /bin/echo, ask_args: [{pattern: merge}]}}
approvals: {ntfy: {url: 'https://ntfy.example/mine', token: ntfy}}
` + u.Config("ntfy.example"))

	// latest reads the topic as the phone does.
	latest := func(text string) (n notification) {
		w.Eventually("the phone shows "+text, func() bool {
			n = notification{}
			line := w.Sh("curl -s -u me:made-up 'http://" + address + "/mine/json?poll=1' | tail -n 1").Omits(token).Stdout
			return json.Unmarshal([]byte(line), &n) == nil && strings.Contains(n.Message, text)
		})
		return n
	}
	call := w.Start("claw-run", "--", "hub", "merge", "1")
	yes := latest("hub merge 1").Actions[0]
	if yes.Label != "Allow once" || yes.URL != "https://ntfy.example/mine-answers" {
		t.Fatalf("the first button is %+v", yes)
	}
	w.Run("curl", "-fs", "-d", yes.Body, "http://"+address+"/mine-answers").OK()
	call.Wait().OK().Prints("merge 1\n")
	if n := latest("approved once on ntfy"); n.Actions != nil {
		t.Errorf("it keeps its buttons: %+v", n)
	}
	w.Run("clawagent", "doctor").Says("ntfy")
	latest("This is a test")

	w.Sh(`ntfy access everyone mine read-only`).OK()
	w.Inside("hub merge 2").Exits(126).Says("approvals.ntfy is down")
	w.Run("clawagent", "status").Says("anyone can read the topic mine")
}
