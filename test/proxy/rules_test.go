package proxy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"clawagent/proto"
	"clawagent/test/internal/rig"
)

func TestRules(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u := w.Upstream(verdict)
	w.Config(token + u.Config("api.test", "h1.test") + `
  routes:
    - {host: api.test, ` + inject + `, deny: ['DELETE /**', '/admin/**'], ask: ['PUT /merge']}
    - {host: h1.test, ` + inject + `, allow: ['GET /**']}
`)
	c := open(w)
	api := c.tunnel("API.test.:443")
	for _, request := range []string{
		"DELETE /a", "delete /a", "GET /admin/x", "GET //admin//x", "GET /a/../admin/x", "GET /%61dmin/x", "GET /a/%2e%2E/admin/x",
		"GET /admin%2fx", "GET /admin/%0a", "GET https://api.test/admin/x",
	} {
		api.ask(request, "Host: Api.Test").expect(t, 403, "http_proxy.routes.0.deny")
	}
	api.ask("POST /a", "Host: api.test", "X-HTTP-Method-Override: delete").expect(t, 403, "deny.0")
	api.ask("PUT /merge", "Host: api.test").expect(t, 403, "http_proxy.routes.0.ask.0")
	api.ask("GET /a#/b", "Host: api.test").expect(t, 400, "invalid_request")
	api.ask("GET /"+strings.Repeat("a", 9000), "Host: api.test").expect(t, 400, "8 KiB")
	api.ask("connect /", "Host: api.test").expect(t, 400, "invalid_request")
	for _, host := range []string{"h1.test", "api.test:8443"} {
		api.ask("GET /", "Host: "+host).expect(t, 400, "host_mismatch")
		api.ask("GET https://"+host+"/", "Host: api.test").expect(t, 400, "host_mismatch")
	}
	send(t, c.h2, "DELETE", "https://api.test/a", nil).expect(t, 403, `"error":"request denied by policy"`)
	send(t, c.h2, "POST", "https://h1.test/a", nil).expect(t, 403, "http_proxy.routes.1.allow")
	if n := len(u.Requests()); n > 0 {
		t.Fatalf("%d refused requests arrived, the last for %s", n, last(u).RequestURI)
	}

	for host, conn := range map[string]*wire{"api.test": api, "h1.test": c.tunnel("h1.test:443")} {
		for _, target := range []string{"/a/../b//c/./d", "//a/%2e/b", "/a%2Fb/%7e%41", `/{a}|"b"`, "/a?", "/a?x=1;y=%zz&&z=a+b%20c"} {
			conn.ask("GET "+target, "Host: "+host).expect(t, 200, "authorised")
			if got := last(u).RequestURI; got != target {
				t.Errorf("%s arrived at %s as %s", target, host, got)
			}
		}
		conn.ask("GET /", "Host: "+host, c.password(), "Connection: Authorization, Upgrade, X-Hop", "X-Hop: 1", "Upgrade: h2c",
			"X-Original-URL: /admin/x", "X-Mine: 1").expect(t, 200, "authorised")
		if h := last(u).Header; len(h) != 2 || h.Get("X-Mine") != "1" {
			t.Errorf("%s got the header %v", host, h)
		}
	}
	// Some clients send the proxy a whole https URL.
	c.dial().ask("GET https://api.test", "Host: api.test", c.password()).expect(t, 200, "authorised")
}

func TestSecretsGoOnlyWhereTheyShould(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(rw, r, "https://b.wild.test/landed", http.StatusFound)
		}
		verdict(rw, r)
	})
	untrusted, plain := w.Upstream(verdict), httptest.NewServer(http.HandlerFunc(verdict))
	defer plain.Close()
	w.Write("~/secrets/lines", "one-line\rand-another")
	w.Config(token + "  lines: {source: 'file:~/secrets/lines'}\n  gone: {source: 'file:~/secrets/gone'}\n" +
		u.Config("api.test", "api.test:8443", "port.test:8443", "port.test", "a.wild.test", "a.b.wild.test", "lines.test", "gone.test") +
		fmt.Sprintf("    untrusted.test: %s\n    'api.test:80': %[2]s\n    clear.test: %[2]s\n", untrusted.Addr, plain.Listener.Addr()) + routes + `
    - {host: 'port.test:8443', ` + inject + `}
    - {host: '*.wild.test', ` + inject + `}
    - {host: untrusted.test, ` + inject + `}
    - {host: clear.test, ` + inject + `}
    - {host: lines.test, inject: {header: X-Key, value: '{{lines}}'}}
    - {host: gone.test, inject: {header: X-Key, value: '{{gone}}'}}
`)
	c := open(w)
	for target, want := range map[string]string{
		"https://api.test": "authorised", "https://port.test:8443": "authorised", "https://a.wild.test": "authorised",
		"http://api.test": "anonymous", "https://api.test:8443": "anonymous", "https://port.test": "anonymous", "https://a.b.wild.test": "anonymous",
	} {
		send(t, c.h1, "GET", target, nil).expect(t, 200, want)
	}
	send(t, c.h1, "GET", "http://clear.test:443", nil).expect(t, 200, "anonymous")
	send(t, c.h1, "GET", "https://clear.test", nil).expect(t, 502, "upstream_failed")
	send(t, c.h1, "GET", "https://untrusted.test", nil).expect(t, 502, "http_proxy.upstream_ca")
	send(t, c.h1, "GET", "https://gone.test", nil).expect(t, 502, "credential_resolution_failed")
	send(t, c.h1, "GET", "https://lines.test", nil).expect(t, 502, "lines")
	send(t, c.h1, "GET", "https://api.test/away", nil).expect(t, 302, "")
	if len(untrusted.Requests()) > 0 || last(u).URL.Path != "/away" {
		t.Error("a request went to a server that was not verified, or a redirect was followed")
	}
	// Narrowed to another route, a session reaches the host only as egress does.
	send(t, open(w, "--route", "h1.test").h1, "GET", "https://api.test", nil).expect(t, 200, "anonymous")
}

func TestPasswordIsPerSession(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u := w.Upstream(verdict)
	w.Config(token + u.Config("api.test") + routes)
	a, b := open(w), open(w)
	conn := a.dial()
	for _, header := range []string{"X-None: 1", b.password(), "Proxy-Authorization: " + basic("claw:"), "Proxy-Authorization: Basic !"} {
		for _, request := range []string{"CONNECT api.test:443", "GET https://api.test/"} {
			reply := conn.ask(request, "Host: api.test", header)
			if reply.expect(t, 407, "proxy_auth_required"); !strings.HasPrefix(reply.Header.Get("Proxy-Authenticate"), "Basic realm=") {
				t.Errorf("no challenge in %v", reply.Header)
			}
		}
	}
	if len(u.Requests()) > 0 {
		t.Error("a request passed without the password")
	}
	conn.ask("GET https://api.test/", "Host: api.test", strings.Replace(a.password(), "Basic", "bASIC ", 1)).expect(t, 200, "authorised")
	conn.ask("GET /", "Host: api.test", a.password()).expect(t, 400, "this is a proxy")
}

func TestReloadOnlyNarrows(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u := w.Upstream(verdict)
	configure := func(profile, routes string) {
		w.Config(token + "  other: {source: 'file:~/secrets/token'}\nprofiles:\n  default: " + profile + "\n" + u.Config("api.test", "h1.test", "new.test", "gone.test") + "  routes:\n" + routes)
	}
	configure("{routes: [api.test, h1.test, gone.test]}", `
    - {host: api.test, deny: [/old]}
    - {host: h1.test, `+inject+`}
    - {host: gone.test, `+inject+`}
`)
	c := open(w)
	gone := c.tunnel("gone.test:443")
	gone.ask("GET /", "Host: gone.test").expect(t, 200, "authorised")
	configure("{routes: [api.test, h1.test, new.test]}", `
    - {host: api.test, deny: [/new]}
    - {host: h1.test, inject: {header: Authorization, value: 'Bearer {{other}}'}}
    - {host: new.test, `+inject+`}
`)
	w.Run("clawagent", "reload").OK()
	send(t, c.h1, "GET", "https://api.test/old", nil).expect(t, 403, "only for new sessions")
	send(t, c.h1, "GET", "https://api.test/new", nil).expect(t, 403, "deny.0")
	send(t, c.h1, "GET", "https://api.test/", nil).expect(t, 200, "anonymous")
	send(t, c.h1, "GET", "https://h1.test/", nil).expect(t, 403, "was not given")
	gone.ask("GET /", "Host: gone.test").expect(t, 403, "not in this session's scope")
	c.refused("new.test:443", 403, "added to the config after the session started")
	send(t, open(w).h1, "GET", "https://new.test/", nil).expect(t, 200, "authorised")
}

func TestAskAndTaint(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u := w.Upstream(verdict)
	w.Config(token + u.Config("api.test") + "  log_level: info\n  routes: [{host: api.test, " + inject + ", ask: ['PUT /merge'], when_tainted: deny}]\n")
	w.Inside(fetch, "--tainted").Says("http_proxy.routes.0.when_tainted")
	w.Start("clawagent", "approvals", "--watch").Await("watching")
	curl := w.Start("claw-run", "--", "curl", "-sS", "-X", "PUT", "https://api.test//merge?force=1")
	var waiting []proto.Approval
	w.Eventually("a person is asked", func() bool {
		must(t, json.Unmarshal([]byte(w.Run("clawagent", "approvals", "--json").OK().Stdout), &waiting))
		return len(waiting) > 0
	})
	if !strings.Contains(waiting[0].Summary, "PUT https://api.test//merge?force=1") || len(u.Requests()) > 0 {
		t.Errorf("asked %q, and %d requests did not wait", waiting[0].Summary, len(u.Requests()))
	}
	w.Run("clawagent", "approve", waiting[0].ID).OK()
	curl.Wait().OK().Prints("authorised\n")
	w.Eventually("the daemon's log has the reply", func() bool {
		return strings.Contains(w.Read("~/.local/state/clawagent/daemon.log"), `"host":"api.test","status":200`)
	})
}
