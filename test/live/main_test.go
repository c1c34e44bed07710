// Package live_test changes sessions while they run: hosts, routes, tools and ports.
package live_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"clawagent/agent/audit"
	"clawagent/proto"
	"clawagent/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const configFile = "~/.config/clawagent/config.yaml"

func world(t *testing.T) *rig.World {
	t.Parallel()
	rig.Need(t, "curl")
	return rig.New(t)
}

// upstream answers with the request's host and credential, or on /stream with a reply that never ends.
func upstream(w *rig.World) *rig.Upstream {
	return w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(rw, "%s at %s, authorised: %v\n", r.Method, r.Host, r.Header.Get("Authorization") == rig.Secret)
		if r.URL.Path == "/stream" {
			_ = http.NewResponseController(rw).Flush()
			<-r.Context().Done()
		}
	})
}

const get = "curl -sS --fail-with-body https://"

func reload(w *rig.World, config string) {
	w.T.Helper()
	w.Config(config)
	w.Run("clawagent", "reload").OK()
}

func restart(w *rig.World, s *rig.Session) {
	w.T.Helper()
	w.Run("clawagent", "stop").OK()
	w.Run("clawagent", "serve", "--detach").OK()
	s.Sh("claw-shim whoami").OK()
}

func allow(w *rig.World, s *rig.Session, flags ...string) rig.Result {
	w.T.Helper()
	return w.Run(append([]string{"clawagent", "allow", s.ID}, flags...)...)
}

var allowLine = regexp.MustCompile(`clawagent allow \w+ --\w+ [^\s"]+`)

// obey runs the command that a refusal names.
func obey(w *rig.World, refused rig.Result) {
	w.T.Helper()
	refused.Says("clawagent allow")
	w.Sh(allowLine.FindString(refused.Stdout + refused.Stderr)).OK()
}

func list[T proto.ApprovalGrant | proto.Approval](w *rig.World, command string) (items []T) {
	w.T.Helper()
	if err := json.Unmarshal([]byte(w.Run("clawagent", command, "--json").OK().Stdout), &items); err != nil {
		w.T.Fatal(err)
	}
	return items
}

func grants(w *rig.World) []proto.ApprovalGrant { return list[proto.ApprovalGrant](w, "grants") }

func count(w *rig.World, match func(audit.Record) bool) int {
	return len(slices.DeleteFunc(w.Records(), func(r audit.Record) bool { return !match(r) }))
}

// service starts a server on the host that greets, and says how much it was sent once its client has no more to say.
func service(t *testing.T) (port string) {
	return listen(t, "127.0.0.1", greet)
}

func greet(c *net.TCPConn) {
	fmt.Fprintln(c, "hello")
	n, _ := io.Copy(io.Discard, c)
	fmt.Fprintln(c, "got", n)
}

func listen(t *testing.T, host string, serve func(*net.TCPConn)) (port string) {
	port = rig.FreePort()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			c, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer c.Close()
				serve(c.(*net.TCPConn))
			}()
		}
	}()
	return port
}

const served = "hello\ngot 300000\n"

// client is a script that talks to a service, and closes its own half first.
func client(port string) string {
	return `/usr/bin/python3 -c '
import socket
s = socket.create_connection(("127.0.0.1", ` + port + `))
s.sendall(bytes(300000))
s.shutdown(socket.SHUT_WR)
print(s.makefile().read(), end="")'`
}

// serveInside starts the same kind of server in a session, on 127.0.0.1 or ::1.
func serveInside(s *rig.Session, host, port string) {
	family := map[bool]string{false: "AF_INET", true: "AF_INET6"}[strings.Contains(host, ":")]
	s.Sh(`/usr/bin/python3 -c '
import os, socket, threading
server = socket.create_server(("` + host + `", ` + port + `), family=socket.` + family + `)
if os.fork(): exit()
def serve(c):
    c.sendall(b"hello\n")
    c.sendall(b"got %d\n" % len(c.makefile("rb").read()))
    c.close()
while True: threading.Thread(target=serve, args=server.accept()[:1]).start()' >/dev/null 2>&1`).OK()
}

// greeted returns a connection to a port of the host's that has been served its greeting.
func greeted(t *testing.T, port string) net.Conn {
	t.Helper()
	c, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadFull(c, make([]byte, len("hello\n"))); err != nil {
		t.Fatal(err)
	}
	return c
}

// background starts a script in a session, and returns once it has printed text. It prints "over" when it ends.
func background(s *rig.Session, script, text string) {
	s.Sh(`(` + script + `; echo "over $?") 2>&1 &`)
	s.Await(text)
}
