package proxy_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// bare starts a script whose programs have no variable of the session's but its socket.
const bare = `unset $(env | cut -d= -f1 | grep -iE 'proxy|cert|_ca|roots|java'); `

// talkTo is a script that sends a word to a counter over plain TCP, and prints the answer.
func talkTo(host string, port int) string {
	return fmt.Sprintf(`python3 -c 'import socket
s = socket.create_connection(("%s", %d), 30); s.sendall(b"you"); s.shutdown(1); print(s.makefile().read())'`, host, port)
}

// bothLaunchers runs a test in the default sandbox and under firejail.
func bothLaunchers(t *testing.T, test func(t *testing.T, w *rig.World, launcher []string)) {
	t.Parallel()
	for name, launcher := range map[string][]string{"default": {"--"}, "firejail": {"--", "firejail"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Need(t, launcher[1:]...)
			test(t, rig.New(t), launcher)
		})
	}
}

func TestClientsNeedNoProxyVariables(t *testing.T) {
	bothLaunchers(t, func(t *testing.T, w *rig.World, launcher []string) {
		rig.Need(t, "curl", "wget", "python3", "node")
		node, _ := exec.LookPath("node")
		u, plain := w.Upstream(verdict), httptest.NewServer(http.HandlerFunc(verdict))
		defer plain.Close()
		w.Config(token + "tools: {run: {binary: /bin/bash}}\n" +
			"profiles: {default: {tools: [run], routes: [api.test, h1.test], egress: [tunnel.test, 'db.test:5432']}}\n" +
			u.Config("api.test", "h1.test", "tunnel.test") +
			fmt.Sprintf("    'tunnel.test:80': %s\n    'db.test:5432': %s\n", plain.Listener.Addr(), counter(t)) + routes)
		self, err := os.ReadFile("/proc/self/exe")
		must(t, err)
		must(t, os.Chmod(w.Write("goclient", string(self)), 0o700))
		w.Write("some.sh", bare+"curl -sS https://api.test/ https://tunnel.test/ http://tunnel.test/; "+talkTo("db.test", 5432))
		const some = "authorised\nanonymous \nanonymous \nhello you\n"
		s := w.Open(launcher...)

		s.Sh("bash some.sh").OK().Prints(some)
		s.Sh("run some.sh").OK().Prints(some)
		if len(launcher) == 1 {
			s.Sh("claw-run -- bash some.sh").OK().Prints(some)
		}
		s.Sh(bare + "./goclient get https://api.test/").OK().Prints("HTTP/2.0 authorised\n")
		s.Sh(bare + "wget -qO- https://h1.test/").OK().Prints("authorised\n")
		s.Sh(bare + `python3 -c 'import urllib.request as u; print(u.urlopen("https://api.test/").read())'`).OK().Says("authorised")
		s.Sh("unset ${!HTTP*} ${!http*} NODE_USE_ENV_PROXY; " + node + ` -e 'fetch("https://api.test/").then(r => r.text()).then(console.log)'`).
			OK().Says("authorised")
		s.Sh(`getent ahostsv4 db.test; echo "$HTTPS_PROXY"`).OK().Says("198.18.0.").Omits("@")

		// A port that the profile names is still free for a server of the session's own.
		s.Sh(`echo mine >page; python3 -m http.server 5432 --bind 127.0.0.1 &>/dev/null & python3 -m http.server 8123 &>/dev/null &
			curl -fsS --retry 50 --retry-delay 1 --retry-connrefused localhost:5432/page http://0.0.0.0:8123/page 2>/dev/null; kill $(jobs -p)`).
			Prints("mine\nmine\n")

		address := strings.Fields(s.Sh("getent hosts db.test").OK().Stdout)[0]
		w.Run("clawagent", "stop").OK()
		w.Run("clawagent", "serve", "--detach").OK()
		s.Sh(talkTo(address, 5432)).OK().Prints("hello you\n")
		s.Sh("bash some.sh").OK().Prints(some)

		s.Sh(`(exec 3</dev/tcp/db.test/5432; head -c 5 <&3 >/dev/null; echo connected; cat <&3) >&2 &`)
		s.Await("connected")
		w.Run("clawagent", "revoke", s.ID).OK()
		s.Await("reset by peer")
		s.Sh(talkTo(address, 5432)).Fails()
	})
}

func TestOtherNamesDoNotUseUpANamedPort(t *testing.T) {
	t.Parallel()
	rig.Need(t, "python3")
	w := rig.New(t)
	w.Config(fmt.Sprintf("profiles: {default: {egress: ['*.web.test', 'db.test:5432']}}\n"+
		"http_proxy: {connect_to: {'db.test:5432': '%s'}}", counter(t)))
	w.Inside(`python3 -c 'import socket; [socket.gethostbyname(f"n{i}.web.test") for i in range(300)]'; ` + talkTo("db.test", 5432)).
		OK().Prints("hello you\n")
}

// A parent's network leads to the parent's proxy, which asks for no password.
func TestAChildCannotUseItsParentsRoutes(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u := w.Upstream(verdict)
	w.Config(token + "profiles: {default: {routes: [api.test]}, narrow: {}}\n" + u.Config("api.test") + routes)
	w.Write("get.sh", bare+"curl -sS https://api.test/")
	s := w.Open("--")
	s.Sh("claw-run --profile narrow -- bash get.sh").Says("is not in")
	s.Sh("claw-run --profile narrow --share-net -- bash get.sh").Exits(125).Says("leave out --share-net")
	if len(u.Requests()) > 0 {
		t.Error("the server was reached")
	}
}

func TestAFirejailThatKeepsTheHostsNetworkIsRefused(t *testing.T) {
	t.Parallel()
	rig.Need(t, "firejail")
	w := rig.New(t)
	w.SharedHome = true
	w.Config("profiles: {default: {}}")
	careless := w.Write("~/bin/firejail", `#!/bin/bash
for word; do shift; [ "$word" = --net=none ] || set -- "$@" "$word"; done
exec firejail "$@"`)
	must(t, os.Chmod(careless, 0o700))
	w.Run("claw-run", "--", careless, "true").Exits(125).Says("bypasses the proxy")
}

func TestATunnelIsForOneName(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u, plain := w.Upstream(verdict), httptest.NewServer(http.HandlerFunc(verdict))
	defer plain.Close()
	w.Config(token + "profiles: {default: {routes: [api.test], egress: [allowed.test, 'allowed.test:8443', 'allowed.test:8080']}}\n" +
		u.Config("api.test", "allowed.test", "allowed.test:8443") +
		fmt.Sprintf("    'allowed.test:80': &plain %s\n    'allowed.test:8080': *plain\n", plain.Listener.Addr()) + routes)
	s := w.Open("--")
	for _, way := range []string{"", bare} {
		for _, target := range []string{"allowed.test:443", "allowed.test:8443", "api.test:443"} {
			s.Sh(way + "curl -ksS --connect-to stranger.test:443:" + target + " https://stranger.test/").Fails()
			w.Run("clawagent", "why").Says("host_mismatch", target, "stranger.test")
		}
		for _, port := range []string{"80", "8080"} {
			get := way + "curl -fsS --proxytunnel http://allowed.test:" + port
			s.Sh(get).OK().Prints("anonymous \n")
			s.Sh(get + " -H 'Host: other.test'").Fails()
			w.Run("clawagent", "why").Says("host_mismatch", "allowed.test:"+port, "other.test")
		}
	}

	// Servers take a hello that comes in pieces, or after a warning.
	c := open(w)
	for _, first := range []string{"", "\x15\x03\x01\x00\x02\x01\x5a"} {
		conn, _ := c.connect("allowed.test:443")
		_, _ = io.WriteString(conn, first)
		if tls.Client(trickle{conn}, &tls.Config{ServerName: "stranger.test", RootCAs: c.roots}).Handshake() == nil {
			t.Errorf("a hello for another name passed after %q", first)
		}
	}
	if len(u.Requests()) > 0 {
		t.Error("the server was reached")
	}
}

// A trickle sends one byte at a time.
type trickle struct{ *wire }

func (t trickle) Write(p []byte) (int, error) {
	for i := range p {
		if _, err := t.wire.Write(p[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(p), nil
}
