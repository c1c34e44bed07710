//go:build heavy

package servers_test

import "testing"

func TestJujutsusOwnFilesAreNeitherListedNorUndone(t *testing.T) {
	w := newWorld(t, "jujutsu/bin/jj")
	w.Sh(`rm probe; jj git init && jj commit -m first`).OK()
	w.Inside(`echo theirs >file; jj commit -m work`).OK()
	w.Run("clawagent", "report", "--all").OK().Says("added   file").Omits(".jj", "refs/jj")
	const store = `find .jj -type f -exec sha256sum {} + | sort`
	before := w.Sh(store).OK().Stdout
	w.Run("clawagent", "undo").OK().Says("removed file").Omits(".jj")
	w.Sh(store).Prints(before)
	w.Sh(`jj status && test ! -e file`).OK()
}
