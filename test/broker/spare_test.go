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
