package receipt_test

import (
	"testing"
)

// listing describes all of the workspace but its repository.
const listing = `find . -name .git -prune -o -printf '%p %y %m %l\n' -type f -exec cat {} \; | sort`

func TestUndoTakesAllBackAndCanBeUndone(t *testing.T) {
	w := project(t)
	w.Sh(`echo .env >.gitignore; echo KEY=1 >.env; mkdir -p a/b empty; echo deep >a/b/c; echo x >run.sh; ln -s tracked link
		echo odd >$'\xff -name'; echo staged >tracked; git add tracked; git config core.fsmonitor 'touch ~/ran'`).OK()
	before := w.Sh(listing).OK().Stdout
	const repository = `find .git -type f -exec sha256sum {} + | sort; ! test -e ~/ran`
	untouched := w.Sh(repository).OK().Stdout
	w.Inside(`rm -r .env a empty $'\xff -name'; mkfifo .env; echo file >a; chmod +x run.sh; ln -sf /etc link; echo two >tracked
		mkdir -p new/deep; echo new >new/deep/file; echo '*' >.gitignore`).OK()
	after := w.Sh(listing).OK().Stdout

	w.Run("clawagent", "diff").OK().Says("-KEY=1", "-staged\n+two\n", "new mode 100755", "+/etc", "+++ b/new/deep/file")
	w.Run("clawagent", "diff", "--", "tracked").OK().Says("+two").Omits("KEY")
	w.Run("clawagent", "undo", "--dry-run").OK().Says("would restore .env", "would remove new/deep/file")
	w.Sh(listing).Prints(after)
	undone := w.Run("clawagent", "undo").OK().Stdout
	w.Sh(listing).Prints(before)
	w.Sh(repository).OK().Prints(untouched)
	w.Run("clawagent", "undo").OK().Says("nothing to undo")

	w.Sh(undoOfUndo.FindString(undone) + " && mkfifo .env").OK()
	w.Sh(listing).Prints(after)
}

func TestUndoOfSomePathsWithoutGit(t *testing.T) {
	w := project(t)
	w.Sh(`rm -rf .git; mkdir src; echo 1 | tee src/a src/b`).OK()
	w.Inside(`echo 2 | tee src/a src/b tracked`, "--name", "edit").OK()
	w.Sh(`cd src; clawagent undo -- a`).OK()
	w.Sh(`cd /; clawagent undo edit -- tracked`).OK()
	w.Sh(`cat src/a src/b tracked`).Prints("1\n2\none\n")
	w.Sh(`clawagent undo -- src/c`).Exits(1).Says("did not change")
}

func TestUndoRefusesWhatItWouldLose(t *testing.T) {
	w := project(t)
	s := w.Open()
	s.Sh(`echo two >tracked`).OK()
	w.Run("clawagent", "diff").OK().Says("+two")
	w.Run("clawagent", "undo").Exits(1).Says("still running")
	w.Run("clawagent", "revoke", s.ID).OK()
	w.Run("clawagent", "undo", "--force").Exits(1).Says("still running", "--kill")
	s.Close()
	w.Write("tracked", "later work\n")
	w.Run("clawagent", "undo").Exits(1).Says("changed after the session ended", "--force")
	w.Sh(`cat tracked`).Prints("later work\n")
	undone := w.Run("clawagent", "undo", "--force").OK().Stdout
	w.Sh(`cat tracked`).Prints("one\n")
	w.Sh(undoOfUndo.FindString(undone) + " >&2; cat tracked").Prints("later work\n")
}

func TestUndoAndDiffFollowNoLink(t *testing.T) {
	w := project(t)
	w.Write("src/id", "project's\n")
	w.Write("~/private/id", "user's\n")
	w.Inside(`rm -r src tracked; ln -s ~/private src; ln -s ~/private/id tracked; mkfifo pipe`).OK()
	w.Run("clawagent", "diff").OK().Omits("user's")
	w.Run("clawagent", "undo", "--force", "--", "src/id").Exits(1).Says("a link or a file has taken the place")
	w.Run("clawagent", "undo").OK()
	w.Sh(`cat ~/private/id src/id tracked`).Prints("user's\nproject's\none\n")
}

func TestWhatASnapshotLeavesOutIsSaid(t *testing.T) {
	w := project(t)
	w.Sh(`echo node_modules >.gitignore; mkdir node_modules; cd node_modules; touch $(seq 300)`).OK()
	w.Inside(`rm -r node_modules`).OK()
	w.Run("clawagent", "report").OK().Says("node_modules/ (ignored and large)")
	w.Run("clawagent", "undo").Says("cannot be taken back: node_modules/")

	w.Sh(`truncate -s 3G huge`).OK()
	w.Inside(`true`).OK().Says("this session has no snapshot", "more than 2 GiB")
	w.Run("clawagent", "diff").Exits(1).Says("has no snapshot", "more than 2 GiB")

	w.Config("profiles: {default: {snapshot: false}}")
	w.Inside(`true`).OK()
	w.Run("clawagent", "undo").Exits(1).Says("snapshot: false")
}

func TestSnapshotsAreOutOfReach(t *testing.T) {
	w := project(t)
	w.Config("profiles: {default: {snapshot: true}}")
	w.Write(".env", "only-in-the-snapshot")
	w.Inside(`rm .env`).OK()
	const search = `grep -rlq only-in-the-snapshot ~/.local/state`
	w.Sh(search).OK()
	w.Run("claw-run", "--", "firejail", "sh", "-c", search).Fails()
	w.Sh(`claw-run -- bwrap --bind / / --dev /dev sh -c '` + search + `'`).Fails()
}
