package live_test

import (
	"slices"
	"strings"
	"testing"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/proto"
	"clawagent/test/internal/rig"
)

const asking = "profiles:\n  default:\n    unlisted_hosts: ask # mine\n"

func watched(t *testing.T, hosts ...string) (*rig.World, *rig.Upstream, *rig.Session) {
	w := world(t)
	u := upstream(w)
	w.Config(asking + u.Config(hosts...))
	w.Start("clawagent", "approvals", "--watch").Await("watching")
	return w, u, w.Open("--")
}

// prompt waits until the log has so many calls that asked, and returns the one request that they make.
func prompt(w *rig.World, calls int) proto.Approval {
	w.T.Helper()
	w.Eventually("the calls wait", func() bool {
		return count(w, func(r audit.Record) bool { return r.Decision == "ask" }) >= calls
	})
	listed := list[proto.Approval](w, "approvals")
	if len(listed) != 1 {
		w.T.Fatalf("got %+v", listed)
	}
	return listed[0]
}

func TestTenConnectionsShareOneAnswer(t *testing.T) {
	w, u, s := watched(t, "a.test")
	s.Sh(`(for i in {1..10}; do ` + get + `a.test/$i & done | grep -c 'GET at' | sed 's/^/served /') &`)
	a := prompt(w, 10)
	if len(u.Requests()) > 0 {
		t.Fatal("the server was reached before the yes")
	}
	w.Run("clawagent", "approve", a.ID).OK()
	s.Await("served 10")

	s.Sh(get + `a.test -X PUT &`)
	a = prompt(w, 11)
	w.Run("clawagent", "approve", a.ID, "--session").OK()
	s.Await("PUT at a.test")
	restart(w, s)
	background(s, get+"a.test/stream -N -X POST", "POST at a.test")
	w.Run("clawagent", "withdraw", a.ID).OK()
	s.Await("over 56")
}

func TestANoIsRememberedAndAYesCanBeSaved(t *testing.T) {
	w, _, s := watched(t, "no.test", "xn--bcher-kva.test", "held.test")
	s.Sh(get + `no.test 2>&1 &`)
	w.Run("clawagent", "deny", prompt(w, 1).ID).OK()
	s.Await("the user denied it")
	restart(w, s)
	s.Sh(get + "no.test:8443 -v").Fails().Says("has said no")
	s.Sh("claw-run -- " + get + "no.test").Fails().Says("has said no")
	obey(w, s.Sh(get+"no.test").Says("has said no"))
	s.Sh(get + "no.test").OK()

	w.Start("clawagent", "approvals", "--watch").Await("watching")
	s.Sh(get + `xn--bcher-kva.test &`)
	a := prompt(w, 2)
	w.Run("clawagent", "approvals").Says("xn--bcher-kva.test", "bücher.test")
	w.Run("clawagent", "approve", a.ID, "--save").OK()
	s.Await("GET at xn--bcher-kva.test")
	if !strings.HasPrefix(w.Read(configFile), asking+"    egress: [xn--bcher-kva.test]\n") {
		t.Errorf("got:\n%s", w.Read(configFile))
	}

	s.Sh(get + `held.test &`)
	prompt(w, 3)
	allow(w, s, "--egress", "held.test").OK()
	s.Await("GET at held.test")
}

func TestAPrivateAddressIsNeverOffered(t *testing.T) {
	w, u, s := watched(t, "a.test")
	for _, target := range []string{u.Addr, strings.Replace(u.Addr, "127.0.0.1", "localhost", 1)} {
		s.Sh(`curl -sSv --noproxy '' https://`+target).Fails().Says("not in this session's scope", "allow_private")
	}
	if count(w, func(r audit.Record) bool { return r.Decision == "ask" }) > 0 || len(u.Requests()) > 0 {
		t.Error("want no prompt and no connection")
	}
}

// Go's resolver reports each name that it is given, and sends no query for one in .onion.
func TestNothingIsLookedUpBeforeTheYes(t *testing.T) {
	w := world(t)
	w.Env = append(w.Env, "GODEBUG=netdns=go+2")
	w.Config(asking)
	w.Start("clawagent", "approvals", "--watch").Await("watching")
	s := w.Open("--")
	lookedUp := func() bool {
		return strings.Contains(w.Read("~/.local/state/clawagent/daemon.log"), "hostLookupOrder(data.onion")
	}
	s.Sh(`(/usr/bin/python3 -c 'import urllib.request as r; r.urlopen("https://data.onion")'; echo over) 2>&1 &`)
	a := prompt(w, 1)
	if lookedUp() {
		t.Fatal("the name was looked up before the yes")
	}
	w.Run("clawagent", "approve", a.ID).OK()
	s.Await("over")
	if !lookedUp() {
		t.Error("the look-up after the yes was not seen, so this test shows nothing")
	}
}

func TestWithNobodyAttachedAHostWaitsForALaterAnswer(t *testing.T) {
	w := world(t)
	w.Config(asking + upstream(w).Config("a.test", "b.test"))
	s := w.Open("--")
	s.Sh(get+"a.test").Fails().Says("clawagent approve", "--egress a.test")
	w.Run("clawagent", "approve", prompt(w, 1).ID).OK()
	s.Sh(get + "b.test").Fails()
	s.Sh(get + "a.test").OK()
	restart(w, s)
	w.Run("clawagent", "approve", prompt(w, 2).ID, "--session").OK()
	s.Sh(get + "b.test").OK()
	s.Sh(get + "a.test").Fails()
}

func TestInitListsHostsInPlaceOfAny(t *testing.T) {
	for name, before := range map[string]string{
		"fresh": "",
		"flow":  "profiles: {default: {egress: [mine.test, '*']}} # é\n",
		"block": "profiles:\n  default:\n    egress:\n      - \"*\" # all\n",
	} {
		t.Run(name, func(t *testing.T) {
			w := world(t)
			if before != "" {
				w.Config(before)
			}
			line := strings.Fields("clawagent init --no-systemd --tool npm --agent claude,openclaw --egress ask")
			w.Run(line...).OK().Says("claw-run --publish 18789").Omits("--share-net")
			c, err := config.Load(w.Path(configFile))
			if err != nil {
				t.Fatal(err)
			}
			p := c.Profiles["default"]
			if p.UnlistedHosts != "ask" || slices.Contains(p.Egress, "*") ||
				!slices.Contains(p.Egress, "api.anthropic.com") || !slices.Contains(p.Routes, "pypi.org") {
				t.Errorf("got:\n%s", c.Text)
			}
			w.Run(line...).OK().Says("needs no change")
		})
	}
}

func TestDoctorsCureForAnyHostWorks(t *testing.T) {
	w := world(t)
	w.Config("profiles: {default: {}, wide: {egress: ['*']}}")
	const cure = "clawagent init --egress ask --profile wide"
	w.Run("clawagent", "doctor").Says(cure)
	w.Sh(cure).OK()
	if text := w.Read(configFile); strings.Contains(text, "'*'") || !strings.Contains(text, "unlisted_hosts: ask") {
		t.Errorf("got:\n%s", text)
	}
}
