package snapshot

import (
	"slices"
	"strings"
	"testing"
)

// unpushed makes a clone with a commit, a branch, a tag, two stashes and a staged file that its remote has not.
const unpushed = `git init -q -b main $FORMAT ../remote; cd ../remote; for i in 1 2 3; do echo $i >file; git add file; git commit -qm pushed-$i; done
	cd - >/dev/null; git clone -q ../remote .; echo 4 >file; git commit -qam mine; git tag -am note v1
	git switch -qc topic/one; echo topic >topic; git add topic; git commit -qm topic; git switch -q main
	for i in 5 6; do echo $i >file; git stash -q; done; echo staged >new; git add new; echo unstaged >new; echo loose >untracked`

const gitState = `git status; git for-each-ref refs/heads refs/tags; git stash list -p; git diff --cached; git diff; git show topic/one v1 main
	git fsck --no-dangling --no-reflogs --connectivity-only`

func TestUndoPutsHistoryBack(t *testing.T) {
	const expire = "; git reflog expire --expire=now --all; git gc -q --prune=now"
	for name, c := range map[string]struct{ before, session string }{
		"no repository": {"", "rm -rf .git"},
		"nothing":       {"git gc -q", "rm -rf .git *"},
		"sha256":        {"sha256", "rm -rf .git"},
		"split index":   {"git update-index --split-index", "rm -rf .git"},
		"behind":        {"git -C ../remote commit -qm more --allow-empty; git fetch -q", "rm -rf .git"},
		"no objects":    {"", "rm -rf .git/objects/*"},
		"altered":       {"", "f=.git/objects/$(git rev-parse :new | sed 's,..,&/,'); chmod +w $f; echo junk >$f"},
		"pruned":        {"git pack-refs --all", "git stash clear; git branch -D topic/one; git tag -d v1; git reset --hard origin/main" + expire},
		"one stash":     {"", "git stash drop stash@{1}" + expire},
		"in the way":    {"", "git branch -D topic/one; git switch -c topic; git commit -am theirs; git pack-refs --all"},
		"mid-rebase":    {"", "git commit -am theirs; git -c sequence.editor='sed -i s/pick/edit/' rebase -i HEAD~2"},
		"mid-merge":     {"", "git commit -am theirs; git merge --no-commit topic/one"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, dir := Store{Dir: t.TempDir()}, t.TempDir()
			if c.before == "sha256" {
				sh(t, dir, "FORMAT=--object-format=sha256; "+unpushed)
			} else {
				sh(t, dir, unpushed+"\n"+c.before)
			}
			want := sh(t, dir, gitState)
			session(t, s, dir, c.session)
			plan, err := undo(s, "session", "undo", dir, false)
			if err != nil || slices.ContainsFunc(plan.Steps, func(s Step) bool { return !s.Due() }) {
				t.Fatal(plan.Steps, err)
			}
			if got := sh(t, dir, gitState); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
			if strings.Contains(c.session, "theirs") {
				sh(t, dir, "true"+expire+"; git log --all --oneline | grep -q theirs")
			}
			if again, err := s.Plan("session", dir, nil, false); err != nil || again.Due() && name != "altered" {
				t.Errorf("a second undo: %+v, %v", again, err)
			}
			sh(t, dir, "test ! -e .git/shallow || git fetch -q --unshallow; git log --oneline | grep -q pushed-1")
		})
	}
}

func TestNestedRepositoriesAndSubmodulesComeBack(t *testing.T) {
	s, dir := Store{Dir: t.TempDir()}, t.TempDir()
	sh(t, dir, unpushed+`; git -c protocol.file.allow=always submodule -q add $PWD/../remote lib; git -C lib commit -qm in-lib --allow-empty
		git init -q nested; git -C nested commit -qm in-nested --allow-empty; git worktree add -q ../tree topic/one`)
	const state = "git status; git -C lib log -1; git -C nested log; git -C ../tree status"
	want := sh(t, dir, state)
	session(t, s, dir, "rm -rf .git lib nested")
	if _, err := undo(s, "session", "undo", dir, false); err != nil {
		t.Fatal(err)
	}
	if got := sh(t, dir, state); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestAnotherWorkTreesBranchStays(t *testing.T) {
	s, dir := Store{Dir: t.TempDir()}, t.TempDir()
	sh(t, dir, unpushed+"; git worktree add -q ../tree topic/one")
	session(t, s, dir, "git -C ../tree commit -qm elsewhere --allow-empty; git commit -qm theirs")
	_, err := undo(s, "session", "undo", dir, false)
	if got := sh(t, dir, "git show -s --format=%s main topic/one"); err != nil || got != "mine\nelsewhere\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestObjectsAreCopiedOnceAndPushedOnesNotAtAll(t *testing.T) {
	s, dir := Store{Dir: t.TempDir()}, t.TempDir()
	const large = "head -c 300K /dev/urandom >large; git add large; git commit -qm add; git rm -q large; git commit -qm remove"
	sh(t, dir, "git init -q; "+large+"; git update-ref refs/remotes/origin/main HEAD; "+large)
	for range 3 {
		session(t, s, dir, "git commit -qm more --allow-empty; git gc -q")
	}
	if got := sh(t, s.Dir, "find blobs -size +200k -printf '%k\n'"); len(got) != 4 || got[0] != '3' {
		t.Errorf("the large blobs have these KiB: %q", got)
	}
}

func TestGitNeverReadsTheRepositorysSettings(t *testing.T) {
	s, dir := Store{Dir: t.TempDir()}, t.TempDir()
	sh(t, dir, unpushed+`; git config core.fsmonitor "touch $PWD/../ran"; printf '#!/bin/sh\ntouch %s/../ran' $PWD >.git/hooks/reference-transaction
		chmod +x .git/hooks/*; echo '[not a config' >>.git/config`)
	session(t, s, dir, "rm .git/index .git/refs/heads/topic/one")
	if _, err := undo(s, "session", "undo", dir, false); err != nil {
		t.Fatal(err)
	}
	sh(t, dir, "test -e .git/index -a -e .git/refs/heads/topic/one -a ! -e ../ran")
}

func TestAnotherSystemsFilesAreNotListedButComeBackWhole(t *testing.T) {
	s, dir := Store{Dir: t.TempDir()}, t.TempDir()
	sh(t, dir, "mkdir -p .jj/repo; echo one >.jj/repo/op")
	if got := listed(session(t, s, dir, "echo two >.jj/repo/op; touch .jj/repo/new file")); !slices.Equal(got, []string{"added file"}) {
		t.Errorf("got %v", got)
	}
	session(t, s, dir, "rm -r .jj")
	if _, err := undo(s, "session", "undo", dir, false); err != nil || sh(t, dir, "cat .jj/repo/op") != "two\n" {
		t.Error(err)
	}
}
