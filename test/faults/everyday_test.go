package faults_test

import (
	"os"
	"os/exec"
	"strconv"
	"testing"

	"clawagent/test/internal/rig"
)

// Node's spawn gives a child sockets, not pipes.
const overASocket = `python3 -c '
import socket, subprocess
def call(*command):
    ours, theirs = socket.socketpair()
    return ours, theirs, subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE)
ours, theirs, tool = call("run", "-c", "cat")
for line in b"one\n", b"two\n", b"three\n":
    ours.send(line)
    assert tool.stdout.readline() == line
ours.close()
assert tool.wait() == 0
ours, theirs, tool = call("run", "-c", "true")
ours.send(b"unread")
assert tool.wait() == 0 and theirs.recv(10) == b"unread"
ours, theirs, tool = call("quick", "-c", "cat")
ours.send(b"x")
assert tool.wait() == 124'`

func TestInputFromASocket(t *testing.T) {
	t.Parallel()
	rig.Need(t, "python3")
	w := rig.New(t)
	w.Config(rig.Shell + "  quick: {binary: /bin/sh, timeout: 1s}\n")
	w.Inside(overASocket).OK()
}

func TestWhyInsideASession(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell + "    blocked_args: [{pattern: ^forbidden$, message: not that}]\n")
	w.Sh(`ln ~/.local/bin/clawagent .`).OK()
	s, other := w.Open(), w.Open()
	s.Sh(`run -c true forbidden`).Exits(126)
	s.Sh(`./clawagent why`).OK().Says("not that", "blocked_args")
	other.Sh(`./clawagent why`).OK().Prints("nothing has been refused\n")
	s.Sh(`./clawagent log || ./clawagent verify`).Exits(1).Says("cannot read the audit log")
}

func TestTopLevelCallerCheck(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell + "deny_unverified_caller_exe: true\n")
	w.Inside(`run -c true`).OK()
	w.Inside(`./probe honest`).Says("claw-shim", "126")
}

func TestLaunchErrorsNameTheirCause(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell)
	w.Sh(`ulimit -n 128; claw-run true`).Exits(125).Says("ulimit -n")
	w.Sh(`ulimit -Sn 128; claw-run run -c true`).OK()
	w.Sh(`mkdir $'caf\xe9'; cd caf*; claw-run true`).Exits(125).Says("not UTF-8")

	// This launcher kills the daemon, and then does its work.
	bwrap, _ := exec.LookPath("bwrap")
	launcher := w.Write("~/killer/bwrap", "#!/bin/sh\nkill -9 "+strconv.Itoa(w.Daemon().PID)+"; exec "+bwrap+` "$@"`)
	w.Run("claw-run", "--", launcher, "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp", "true").
		Exits(125).Says("the daemon stopped or was killed during the launch")
}

func TestFullDiskAtFirstStart(t *testing.T) {
	t.Parallel()
	if os.Getuid() != 0 {
		rig.Lacks(t, "root, which is needed to mount")
	}
	w := rig.New(t)
	w.Mkdir("~/.local/state")
	cmd := exec.Command("unshare", "--mount", "sh", "-c", `mount -t tmpfs -o size=4k,uid=$0 tmpfs ~/.local/state
		echo >~/.local/state/filler; exec setpriv --reuid $0 --regid $1 --clear-groups claw-run true`,
		rig.User.Uid, rig.User.Gid)
	cmd.Env, cmd.Dir = w.Env, w.Work
	output, _ := cmd.CombinedOutput()
	w.Run("echo", string(output)).Says("no space left on device", "free some disk space")
}
