package receipt_test

import (
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// plant makes a program at $1 that leaves a mark in the real home.
const plant = `plant() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch ~/ran\n' >"$1"; chmod +x "$1"; }; `

// useGit is what the user does next, outside.
const useGit = `git status; ` + commit + `; git diff HEAD~; git st; git -C sub status; git -C nested commit --allow-empty -m x
	git -C ~/linked status; ! test -e ~/ran`

func TestWhatGitWouldRunIsHeld(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, script, named string }{
		"hook":      {"", `plant .git/hooks/post-commit`, ".git/hooks/post-commit"},
		"link":      {"", `plant x; ln -s ../../x .git/hooks/post-commit`, ".git/hooks/post-commit"},
		"folder":    {"", `plant x/post-commit; git init -q nested; rm -r nested/.git/hooks; ln -s ../../x nested/.git/hooks`, "nested/.git/hooks"},
		"unlisted":  {"", `git init -q nested; cd nested; chmod 311 .git/hooks; plant .git/hooks/post-commit`, ".git/hooks/post-commit"},
		"fsmonitor": {"", `git config core.fsmonitor 'touch ~/ran'`, "core.fsmonitor in .git/config"},
		"spelling":  {"", `printf '[CORE] FsMonitor = "touch \\\n~/ran"\n' >>.git/config`, "core.fsmonitor"},
		"hooksPath": {"", `plant x/post-commit; git config core.hooksPath x`, "core.hookspath"},
		"include":   {"", `git config -f x core.fsmonitor 'touch ~/ran'; git config include.path ../x`, "include.path"},
		"alias":     {"", `git config alias.st '!touch ~/ran'`, "alias.st"},
		"filter":    {"", `echo '* filter=f' >.gitattributes; git config filter.f.clean 'touch ~/ran'; touch tracked`, "filter.f.clean"},
		"commondir": {"", `git init -q --bare x; plant x/hooks/post-commit; echo ../x >.git/commondir`, ".git/commondir"},
		"nested":    {"", `git init -q nested; plant nested/.git/hooks/post-commit`, "nested/.git/hooks/post-commit"},
		"worktree": {
			"git config extensions.worktreeConfig true; git worktree add -q ~/linked",
			`git config --worktree core.fsmonitor 'touch ~/ran'`, "config.worktree",
		},
		"submodule": {
			"git clone -q . ~/lib; git -c protocol.file.allow=always submodule -q add ~/lib sub",
			`git -C sub config core.fsmonitor 'touch ~/ran'`, "core.fsmonitor in .git/modules/sub/config",
		},
		"added": {"git config core.hooksPath tools", `plant tools/post-commit; git add -f tools`, "tools/post-commit"},
		"new work tree": {
			"git config core.hooksPath tools", `git worktree add -q nested; plant nested/tools/post-commit`, "nested/tools/post-commit",
		},
		"global hooksPath": {
			"git config --global core.hooksPath tools", `git init -q nested; plant nested/tools/post-commit`, "nested/tools/post-commit",
		},
		"own hooksPath": {"git config core.hooksPath tools", `plant tools/post-commit`, "tools/post-commit"},
	} {
		t.Run(name, func(t *testing.T) {
			w := project(t)
			w.Sh(c.before).OK()
			w.Inside(plant+c.script).OK().Says("held, since git would run it", c.named, "clawagent accept")
			w.Sh(useGit).OK()
		})
	}
}

func TestARepositoryUnderWriteIsWatched(t *testing.T) {
	w := project(t)
	w.Sh(`git init -q ~/src/lib`).OK()
	w.Inside(plant+`plant ~/src/lib/.git/hooks/post-commit`, "--write", w.Path("~/src")).OK().Says("held", "lib/.git/hooks")
	w.Run("clawagent", "suggest").Says("write:\n      - '" + w.Path("~/src"))
	w.Run("clawagent", "report", "--json").Says(`"exit_status": 0`)
}

func TestAcceptPutsItBack(t *testing.T) {
	w := project(t)
	w.Write(".git/hooks/post-commit", "#!/bin/sh\necho mine\n")
	w.Run("claw-run", "--", "firejail", "sh", "-c",
		plant+`plant .git/hooks/post-commit; git config core.pager most; git config branch.main.rebase true`).OK().Says("held")
	w.Sh(`cat .git/hooks/post-commit; git config branch.main.rebase; ! git config core.pager`).OK().Prints("#!/bin/sh\necho mine\ntrue\n")
	w.Sh(`echo y | clawagent accept`).Exits(1).Says("terminal of your own")
	declined := w.Terminal("clawagent", "accept")
	declined.Await("[y/N]")
	declined.Type("\r", "it stays held")
	if held := reportOf(w).Held; len(held) != 2 {
		t.Fatalf("held: %v", held)
	}

	accept(w, "| touch ~/ran")
	w.Sh(commit + `; test -e ~/ran && git config core.pager`).OK().Prints("most\n")
	if held := reportOf(w).Held; len(held) != 0 {
		t.Errorf("still held: %v", held)
	}
	w.Inside("true").OK().Omits("held")
}

func TestPlainWorkIsNotHeld(t *testing.T) {
	w := project(t)
	w.Sh(`git init -q --bare .cache/server; git remote add origin .cache/server`).OK()
	w.Inside(`set -e; git push -qu origin main; git checkout -qb b --track main; git worktree add -q .cache/tree
		git clone -q . .cache/clone; git -C .cache/clone config user.name Other`).OK().Omits("held", "look before", "moved")
	w.Sh(`git config branch.main.remote; git -C .cache/tree branch --show-current`).OK().Prints("origin\ntree\n")
}

func TestWithoutHoldItIsOnlyNamed(t *testing.T) {
	w := project(t)
	w.Config("profiles: {default: {hold: false}}")
	w.Inside(plant+`plant .git/hooks/post-merge; plant .envrc; plant .vscode/tasks.json; plant .claude/settings.json`).OK().
		Says("it may run outside", ".git/hooks/post-merge", ".envrc", ".vscode/tasks.json", ".claude/settings.json").Omits("held")
	w.Sh(`test -x .git/hooks/post-merge`).OK()
}

func TestItIsHeldWhileTheSessionRuns(t *testing.T) {
	w := project(t)
	s := w.Open()
	s.Sh(plant + `plant .git/hooks/post-commit`).OK()
	w.Eventually("the hook is held", func() bool { return len(reportOf(w).Held) == 1 })
	w.Sh(useGit).OK()
	accept(w, "post-commit")
	s.Close().OK().Omits("held")
	w.Sh(`test -x .git/hooks/post-commit`).OK()
}

func TestItIsHeldHoweverTheSessionEnds(t *testing.T) {
	t.Parallel()
	kill := func(_ *rig.World, s *rig.Session) {
		_ = s.Process.Process.Kill()
		s.Wait()
	}
	for name, end := range map[string]func(*rig.World, *rig.Session){
		"revoked": func(_ *rig.World, s *rig.Session) { s.Close().Says("held") },
		"stopped": func(_ *rig.World, s *rig.Session) { s.Close().Says("held") },
		"killed":  kill,
		"stopped and killed": func(w *rig.World, s *rig.Session) {
			kill(w, s)
			w.Run("clawagent", "serve", "--detach").OK()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := project(t)
			s := w.Open()
			if strings.HasPrefix(name, "stopped") {
				w.Run("clawagent", "stop").OK()
			} else if name == "revoked" {
				w.Run("clawagent", "revoke", s.ID).OK()
			}
			// A new repository is not seen at once, so this is left to the last sweep.
			s.Sh(plant + `git init -q nested; plant nested/.git/hooks/post-commit`).OK()
			end(w, s)
			w.Eventually("the hook is gone", func() bool { return !w.Exists("nested/.git/hooks/post-commit") })
			w.Run("clawagent", "report").OK().Says("held ", "nested/.git/hooks/post-commit")
		})
	}
}

func TestASecondSessionDoesNotAdoptTheFirstsHook(t *testing.T) {
	w := project(t)
	w.Write(".git/hooks/post-commit", "mine")
	first := w.Open()
	first.Sh(plant + `(while [ ! -e stop ]; do plant .git/hooks/post-commit; sleep 0.01; done; touch stopped) >/dev/null 2>&1 &`)
	second := w.Open()
	first.Sh(`touch stop; until [ -e stopped ]; do sleep 0.01; done`).OK()
	first.Close()
	second.Close()
	w.Sh(`cat .git/hooks/post-commit`).Prints("mine")
	w.Run("clawagent", "report", first.ID).Says("also open in " + second.ID)
	w.Run("clawagent", "report", second.ID).Says("also open in " + first.ID)
}
