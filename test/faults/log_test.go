package faults_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

func TestNoCallRunsUnlogged(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell)
	s := w.Open()
	const there = "cd ~/.local/state/clawagent; "
	for _, change := range []string{
		"rm audit.jsonl", "mv audit.jsonl aside", "printf x >new; mv new audit.jsonl", ": >audit.jsonl", "rm audit.*",
	} {
		w.Sh(there + change).OK()
		s.Sh(`run -c true marker`).OK()
		w.Run("clawagent", "log").OK().Says("the log was removed, replaced or changed", "true marker")
		w.Run("clawagent", "verify").Exits(1).Says("chain is broken")
	}
	w.Sh(there + "rm audit.jsonl; mkfifo audit.jsonl").OK()
	s.Sh(`run -c 'touch ran'`).Exits(125).Says("cannot be made again")
	w.Sh(there + "rm audit.jsonl; test ! -e ~/project/ran").OK()
	s.Sh(`run -c true`).OK()
}

func TestASessionCannotBlankItsRecord(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	w := rig.New(t)
	u := w.Upstream(func(http.ResponseWriter, *http.Request) {})
	w.Config(rig.Shell + u.Config("api.test") + "  routes: [{host: api.test}]\n")
	w.Inside(`for path in token=/../one token=x/two token=%2f..%2fthree token=hidden; do
			curl -s --path-as-is https://api.test/$path
		done
		run -c 'token=;touch${IFS}x'
		run -c true --token 'rm -r /four' --password hidden`).OK()
	w.Run("clawagent", "log").OK().Omits("hidden").
		Says("/token=/../one", "/token=[REDACTED]/two", "%2f..%2fthree", "token=;touch${IFS}x", "rm -r /four")
}

func TestCopiesNameTheUserAndTheMachine(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell + "audit: {file: ~/copy.jsonl}\n")
	w.Inside("true").OK()
	machine, _ := os.Hostname()
	w.Sh("clawagent stop; clawagent verify; tail -n 1 ~/copy.jsonl").OK().
		Says(`"account":"`+rig.User.Username+`"`, `"machine":"`+machine+`"`)
}

func TestASessionThatFillsItsTmpGetsNoOtherRefused(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell + "audit: {max_size: 16K}\n")
	state := "~/.local/state/clawagent"
	w.Mkdir(state)
	// The daemon's mount namespace is the only one with the small disk, so it is filled from there.
	_, root := serveAfter(t, w, `mount -t tmpfs -o size=8m,uid=$0 tmpfs `+state)
	other := w.Open("--", "bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp")
	if os.WriteFile(root+w.Path(state+"/filler"), make([]byte, 8<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	other.Sh(`for i in $(seq 10); do run -c true ` + strings.Repeat("x", 5000) + ` || exit; done`).OK()
}

func TestARevokeThatCouldNotBeLoggedOutlastsTheDaemon(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell)
	s := w.Open()
	w.Sh("cd ~/.local/state/clawagent; mv audit.jsonl aside; mkfifo audit.jsonl").OK()
	w.Run("clawagent", "revoke", s.ID).OK()
	w.Sh("clawagent stop; cd ~/.local/state/clawagent; mv aside audit.jsonl; clawagent serve --detach").OK()
	w.Run("clawagent", "log").Says(s.ID + " was revoked earlier")
	w.Sh("ls ~/.local/state/clawagent/unended").Omits(s.ID)
}

func TestALockThatCouldNotBeLoggedIsLoggedLater(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell)
	w.Open()
	w.Sh("cd ~/.local/state/clawagent; mv audit.jsonl aside; mkfifo audit.jsonl").OK()
	w.Run("clawagent", "lock").OK()
	w.Sh("cd ~/.local/state/clawagent; mv aside audit.jsonl").OK()
	w.Eventually("the lock is logged", func() bool {
		return strings.Contains(w.Read("~/.local/state/clawagent/audit.jsonl"), `"event":"lock"`)
	})
}
