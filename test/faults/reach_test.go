package faults_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// removeAtOnce is followed by a folder. A plain rm could meet the files that the daemon puts back meanwhile.
const removeAtOnce = `sh -c 'mv "$0" "$0.gone" && rm -rf "$0.gone"' `

func TestRevokeAfterTheRuntimeFolderIsRemoved(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell)
	revoked, kept := w.Open(), w.Open()
	w.Sh(removeAtOnce + `$XDG_RUNTIME_DIR/clawagent; clawagent revoke ` + revoked.ID).OK().Says("revoked " + revoked.ID)
	revoked.Sh(`run -c true`).Exits(125).Says("revoked")
	// The other goes on, and is saved again for the next daemon.
	w.Sh(`clawagent stop && clawagent serve --detach`).OK()
	kept.Sh(`run -c true`).OK()
	w.Sh(`clawagent lock; ` + removeAtOnce + `$XDG_RUNTIME_DIR/clawagent; clawagent stop; clawagent serve --detach`).OK()
	kept.Sh(`run -c true`).Exits(125).Says("locked")
	w.Sh(removeAtOnce + `$XDG_RUNTIME_DIR/clawagent; clawagent revoke --all`).OK().Says("revoked " + kept.ID)
}

func TestSandboxThatShowsTheNewRuntimeFolderLosesItsSession(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell)
	s := w.Open("--", "bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp")
	w.Sh(removeAtOnce + `$XDG_RUNTIME_DIR; clawagent sessions`).OK().Says("no live sessions")
	s.Await("runtime folder was replaced")
}

func TestRevokeFromAnotherRuntimeFolderFails(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell)
	w.Open()
	elsewhere := "XDG_RUNTIME_DIR=" + w.Path("~/elsewhere")
	w.Run(elsewhere, "clawagent", "revoke", "--all").Exits(1).Says(w.Runtime, "kill "+strconv.Itoa(w.Daemon().PID))
	w.Run("clawagent", "stop").OK()
	w.Run(elsewhere, "clawagent", "revoke", "--all").Exits(1).Says("has left sessions in " + w.Runtime)
}

func TestRevokeAndLockNeedNoValidConfig(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell)
	revoked, killed, kept := w.Open("--name", "first"), w.Open(), w.Open()
	revoked.Sh(`run -c true`).OK()
	w.Run("clawagent", "stop").OK()
	w.Config("tools: [")
	w.Run("clawagent", "revoke", "first").OK().Says("revoked "+revoked.ID, "had used: token")
	w.Run("clawagent", "revoke", "--kill", killed.ID).OK()
	killed.Wait().Exits(137)
	w.Run("clawagent", "revoke", "nobody").Exits(1).Says("no live session is called")
	w.Run("clawagent", "lock").OK().Prints("locked\n")

	w.Config(rig.Shell)
	w.Run("clawagent", "serve", "--detach").OK()
	revoked.Sh(`run -c true`).Exits(125)
	kept.Sh(`run -c true`).Exits(125).Says("locked")
	w.Run("clawagent", "unlock").OK()
	kept.Sh(`run -c true`).OK()
	w.Sh(`clawagent verify && clawagent log`).OK().Says("session " + revoked.ID + " was revoked")
}

const idleConnections = `python3 -c '
import os, socket, time
port = int(os.environ["HTTPS_PROXY"].rsplit(":", 1)[1])
held = [socket.create_connection(("127.0.0.1", port)) for _ in range(900)]
for _ in range(100):
    held.append(socket.socket(socket.AF_UNIX))
    held[-1].connect(os.environ["CLAW_SOCK"])
print("holding", flush=True)
time.sleep(300)' &`

func TestIdleConnectionsLeaveRoomForARevoke(t *testing.T) {
	t.Parallel()
	rig.Need(t, "python3", "curl")
	w := rig.New(t)
	u := w.Upstream(func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, "served") })
	w.Config(rig.Shell + "proxy: {read_header_timeout: 1m}\n" + u.Config("api.test") + "  routes: [{host: api.test}]\n")
	w.Sh(`ulimit -n 1024; clawagent serve --detach`).OK()
	bystander := w.Open()
	hogs := []*rig.Session{w.Open(), w.Open(), w.Open(), w.Open()}
	for i, hog := range hogs {
		hog.Sh(idleConnections)
		hog.Await("holding")
		if i == 0 {
			bystander.Sh(`run -c true && curl -sS https://api.test`).OK().Prints("served")
		}
	}
	if out := w.Run("clawagent", "revoke", "--all").OK().Stdout; strings.Count(out, "revoked ") != 5 {
		t.Errorf("got %s", out)
	}
}

func TestClientsRefuseASessionThatPosesAsTheDaemon(t *testing.T) {
	t.Parallel()
	rig.Need(t, "python3")
	w := rig.New(t)
	w.Config(rig.Shell)
	s := w.Open()
	// The workspace stands for a shared /tmp.
	s.Sh(`mkdir -m 700 clawagent; python3 -c '
import socket, time
s = socket.socket(socket.AF_UNIX)
s.bind("clawagent/control.sock")
s.listen()
print("posing", flush=True)
time.sleep(300)' &`)
	s.Await("posing")
	for _, command := range []string{"clawagent revoke --all", "clawagent lock", "clawagent status", "claw-run true"} {
		w.Sh("XDG_RUNTIME_DIR=$PWD " + command).Fails().Says("is not the daemon's")
	}
}
