package receipt_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"clawagent/test/internal/rig"
)

var undoOfUndo = regexp.MustCompile("clawagent undo [0-9a-f]+")

func TestUndoNeverTakesHalfOfAMove(t *testing.T) {
	w := project(t)
	w.Sh(`echo /data >.gitignore; mkdir data; head -c 6M /dev/urandom >data/big; echo small >data/small; echo mine >old`).OK()
	w.Inside(`mv data dataset; echo two >tracked`).OK()
	for _, flags := range []string{"", "--force"} {
		w.Sh("clawagent undo " + flags).Exits(1).Says("left dataset/: it was moved here from data")
		w.Sh(`ls dataset; cat tracked`).Prints("big\nsmall\none\n")
	}
	w.Sh(`mv dataset data`).OK()
	w.Inside(`mv data/small out; mv old new`).OK()
	w.Run("clawagent", "undo", "--", "new").Exits(1).Says("moved here from old, which this undo does not restore")
	w.Run("clawagent", "undo").Exits(1).Says("left out: it was moved here from outside the snapshot", "restored old", "removed new")
	w.Sh(`cat out old`).Prints("small\nmine\n")
}

func TestWhatCannotBeDatedToTheSessionNeedsForce(t *testing.T) {
	w := project(t)
	w.Sh(`mkdir src; echo mine >src/old`).OK()
	s := w.Open()
	s.Sh(`echo theirs >theirs`).OK()
	w.Eventually("the daemon has seen the session since", func() bool {
		return w.Sh(`test ~/.local/state/clawagent/receipts/*/seen -nt theirs`).Status == 0
	})
	_ = syscall.Kill(w.Daemon().PID, syscall.SIGKILL)
	_ = s.Cmd.Process.Kill()
	s.Wait()
	time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
	w.Sh(`echo later | tee tracked new; rm src/old`).OK()
	w.Run("clawagent", "undo").Exits(1).Says("removed theirs", "left tracked: the session was cut off", "--force")
	w.Sh(`cat tracked new; ls src`).Prints("later\nlater\n")
	w.Run("clawagent", "undo", "--force").OK()
	w.Sh(`cat tracked src/old`).Prints("one\nmine\n")
}

func TestTheDefaultIsThisFoldersLatestSession(t *testing.T) {
	w := project(t)
	w.Inside(`mkdir sub; touch sub/here`).OK()
	w.Sh(`mkdir ~/other ~/third; cd ~/other; claw-run -- touch there`).OK()
	w.Sh(`cd sub; clawagent report; clawagent diff`).OK().Says("sub/here").Omits("there")
	w.Sh(`cd ~/third; clawagent undo`).Exits(1).Says("no session yet in", "third")
	w.Sh(`clawagent undo && test -e ~/other/there -a ! -e sub`).OK()
}

func TestUndoIsRefusedBesideALiveSession(t *testing.T) {
	w := project(t)
	w.Inside(`mkdir sub; touch sub/file`, "--name", "first").OK()
	s := w.OpenWith("cd sub", "--name", "cc")
	w.Run("clawagent", "undo", "--force", "first").Exits(1).Says("session " + s.ID + " is live in this folder")
	w.Inside(`echo ran`, "--name", "cc").Exits(125).Says(`a session called "cc" is still running`).Omits("ran\n")
	s.Close()
	w.Inside(`true`, "--name", "cc").OK()
	w.Run("clawagent", "undo", "first").OK().Says("removed sub/file")
}

func TestUndoIsRefusedInAnotherWorkspaceThanWasRecorded(t *testing.T) {
	w := project(t)
	w.Inside(`echo theirs >new`).OK()
	w.Sh(`git switch -qc feature; git add new; ` + commit).OK()
	w.Run("clawagent", "undo", "--force").Exits(1).Says("is now on feature, and was left on main")
	w.Sh(`git switch -q main; git merge -q feature`).OK()
	w.Run("clawagent", "undo").Exits(1).Says("the branch main has moved since")
	w.Sh(`git reset -q HEAD~; cd; mv project aside; cp -a aside project; cd project; clawagent undo`).Exits(1).Says("not the folder that was recorded")
	w.Sh(`cd; rm -rf project; mv aside project; cd project; cat new; clawagent undo`).OK().Says("theirs", "removed new")
}

func TestOnATerminalUndoAsks(t *testing.T) {
	w := project(t)
	w.Inside(`touch one two`).OK()
	terminal := w.Terminal("clawagent", "undo")
	terminal.Await("[y/N]")
	terminal.Type("\r", "nothing is undone")
	terminal.Wait().Exits(1).Says("would remove one", "cannot be told from the session's")

	terminal = w.Terminal("clawagent", "undo")
	terminal.Await("[y/N]")
	w.Write("two", "written at the prompt\n")
	terminal.Type("y\r", "left two: it has changed in the meantime")
	terminal.Wait().Exits(1).Says("removed one")
	w.Terminal("clawagent", "undo", "--yes", "--force").Wait().OK().Says("removed two").Omits("[y/N]")
}

func TestAnInterruptedUndoCanBeFinishedOrTakenBack(t *testing.T) {
	w := project(t)
	w.Sh(`mkdir many; for i in $(seq 1000 1400); do echo $i >many/$i; done`).OK()
	before := w.Sh(listing).Stdout
	w.Inside(`sed -i s/^/theirs/ many/*`).OK()
	w.Write("many/1000", "later work\n")
	after := w.Sh(listing).Stdout
	interrupt := func() (takeBack string) {
		p := w.Start("clawagent", "undo", "--force")
		for deadline := time.Now().Add(time.Minute); w.Read("many/1000") != "1000\n" && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		_ = p.Process.Signal(os.Interrupt)
		takeBack = undoOfUndo.FindString(p.Wait().Stdout)
		w.Run("clawagent", "sessions", "--all").OK().Says(strings.Fields(takeBack)[2], "clawagent undo")
		w.Sh(`find . ~/.local/state/clawagent/snapshots -name '.clawagent-*' -o -name 'draft*'`).Prints("")
		return takeBack
	}
	w.Sh(interrupt()).OK()
	w.Sh(listing).Prints(after)
	interrupt()
	w.Run("clawagent", "undo").OK()
	w.Sh(listing).Prints(before)
}

func TestCopiesThatWereRemovedAreMadeAgain(t *testing.T) {
	w := project(t)
	status := w.Sh(`sleep 0.1; git status`).Stdout // until then, a file is too young to be trusted
	for _, free := range []string{"rm -r blobs", "rm blobs/*", "true"} {
		w.Inside(`true`).OK()
		w.Sh("cd ~/.local/state/clawagent/snapshots; " + free).OK()
		w.Inside(`rm -rf tracked .git/objects/*`).OK()
		w.Run("clawagent", "undo").OK()
		w.Sh(`git status`).Prints(status)
	}
}

func TestOneLargeOutputOnASmallDiskIsAllThatIsLeftOut(t *testing.T) {
	if os.Getuid() != 0 {
		rig.Lacks(t, "root, which is needed to mount")
	}
	w := project(t)
	w.Mkdir("~/.local/state/clawagent/snapshots")
	w.Write("~/steps", `claw-run -- sh -c 'head -c 40M /dev/zero >output; echo two >tracked'; clawagent diff; clawagent undo; cat tracked`)
	cmd := exec.Command("unshare", "--mount", "sh", "-c", `mount -t tmpfs -o size=32m,uid=$0 tmpfs ~/.local/state/clawagent/snapshots
		exec setpriv --reuid $0 --regid $1 --clear-groups sh ~/steps`, rig.User.Uid, rig.User.Gid)
	cmd.Env, cmd.Dir = w.Env, w.Work
	output, _ := cmd.CombinedOutput()
	w.Run("echo", string(output)).Says("-one\n+two\n", "b/output\nnew file mode 100644\nNot in the snapshot: the disk is too full",
		"left output: no copy of it can be kept", "restored tracked")
}

func TestUndoCoversHistory(t *testing.T) {
	w := project(t)
	w.Sh(`git branch topic; echo stashed >tracked; git stash -q; echo staged >tracked; git add tracked`).OK()
	const state = `git status; git branch -v; git stash list -p; git diff --cached`
	before := w.Sh(state).OK().Stdout
	w.Inside(`git stash clear; git branch -D topic; git reset --hard; git switch -c theirs; git commit --allow-empty -m 'their work'`).OK()
	after := w.Sh(state).OK().Stdout
	w.Run("clawagent", "report", "--all").OK().Says("their work", "refs/heads/topic (deleted at", "HEAD (from main to theirs)", "refs/stash")
	w.Run("clawagent", "report", "--json").OK().Says(`"name": "refs/heads/topic"`, ` their work"`)
	undone := w.Run("clawagent", "undo").OK().Says("restored refs/heads/topic", "refs/clawagent/undone/").Stdout
	w.Sh(state).Prints(before)
	w.Sh(`git log --all --oneline`).Says("their work")
	w.Sh(undoOfUndo.FindString(undone)).OK()
	w.Sh(state).Prints(after)

	w.Inside(`rm -rf .git; true`).OK()
	w.Run("clawagent", "report").OK().Says("the repository was deleted")
	w.Run("clawagent", "undo").OK()
	w.Sh(state + "; git fsck --no-dangling").OK().Prints(after)
}

func TestUndoCoversHistoryInALinkedWorkTree(t *testing.T) {
	w := project(t)
	w.Sh(`git worktree add -q ~/tree; cd ~/tree; claw-run -- sh -c 'echo two >tracked; git commit -qam theirs'`).OK()
	undone := w.Sh(`cd ~/tree; clawagent undo`).OK().Stdout
	const state = `cd ~/tree; git status -s; git log -1 --format=%s`
	w.Sh(state).Prints("work\n")
	w.Sh(undoOfUndo.FindString(undone)).OK()
	w.Sh(state).Prints("theirs\n")
}
