package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// jails counts those that the daemon has, whether built ahead or in use.
func jails(w *rig.World) int {
	children := w.Sh(fmt.Sprintf(`cat /proc/%d/task/*/children`, w.Daemon().PID)).Stdout
	return len(strings.Fields(children))
}

func TestEachKindOfJailIsBuiltAheadAndShowsOnlyItsOwnPaths(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	config := "tools:\n"
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		w.Write("~/"+name+"/note", name+"\n")
		config += fmt.Sprintf("  tool-%s: {binary: /bin/sh, read: [~/%[1]s]}\n", name)
	}
	w.Config(config)
	s := w.Open()
	w.Eventually("four jails are built", func() bool { return jails(w) == 4 })

	// A jail's first process is older than the shell that calls the tool only if it was built ahead.
	const started = `cut -d" " -f22 /proc/1/stat`
	s.Sh(`sleep 0.5; now=$(cut -d" " -f22 /proc/self/stat)
		for tool in tool-{a,b,c,d,e}; do [ $($tool -c '` + started + `') -lt $now ] && echo $tool; done; true`).
		Prints("tool-a\ntool-b\ntool-c\ntool-d\n")
	s.Sh(`for tool in tool-{e,e,a,b,a,c,d,e,d}; do $tool -c 'cat ~/*/note'; done`).Prints("e\ne\na\nb\na\nc\nd\ne\nd\n")
	w.Eventually("four jails are left", func() bool { return jails(w) == 4 })

	w.Run("clawagent", "revoke", s.ID).OK()
	w.Eventually("no jail is left", func() bool { return jails(w) == 0 })
}

func TestAChildHasOneJailBuiltAheadAndANarrowingDropsTheOld(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/a/note", "a\n")
	w.Config(rig.Shell + "  own: {binary: /bin/sh, read: [~/a]}\n")
	s := w.Open()
	s.Sh(`claw-run -- sh -c 'own -c true; run -c true; touch called; sleep 300' &>/dev/null &
		until [ -e called ]; do sleep 0.05; done; sleep 0.5`)
	w.Eventually("the parent has two jails, and the child one", func() bool { return jails(w) == 3 })

	w.Config(rig.Shell + "  own: {binary: /bin/sh}\n")
	w.Run("clawagent", "reload").OK()
	s.Sh(`own -c 'cat ~/a/note'`).Fails()
	w.Eventually("each has one", func() bool { return jails(w) == 2 })
}

// Once a name is unlinked on the host, a jail has lost the mount that hid it.
func TestAJailBuiltAheadIsNotUsedOnceAHiddenFileWasRelinked(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(".env", "hidden text\n")
	w.Config("tools:\n  run: {binary: /bin/sh, hide: [~/project/.env]}\n")
	s := w.Open()
	for _, change := range []string{
		`ln .env .env.bak; rm .env; mv .env.bak .env`,
		`ln .env .env.bak; echo hidden text, too >new; mv new .env`,
		`mv .env.bak .env`,
	} {
		s.Sh(`run -c true; sleep 0.3`)
		w.Sh(change).OK()
		s.Sh(`run -c 'cat .env'`).Fails().Omits("hidden text")
	}
}

func TestACallOutlivesTheJailThatWasBuiltForIt(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell)
	s := w.Open()
	s.Sh(`run -c true; sleep 0.3`)
	w.Eventually("a jail is built", func() bool { return jails(w) == 1 })
	w.Sh(fmt.Sprintf(`jail=$(cat /proc/%d/task/*/children); stage=$(cat /proc/${jail// }/task/*/children)
		kill -9 $stage; while grep -qs '^State:.[^Z]' /proc/${jail// }/status; do sleep 0.02; done`, w.Daemon().PID))
	s.Sh(`run -c 'echo ran'`).OK().Prints("ran\n")
}
