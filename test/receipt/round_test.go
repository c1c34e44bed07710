package receipt_test

import (
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// privateHome is where the session's home is on the host, but for the PROJECT.
const privateHome = "~/.local/share/clawagent/projects/default/PROJECT/home"

func TestALinkIntoThePrivateHomeIsHeld(t *testing.T) {
	t.Parallel()
	const repository = `git init -q ~/x; plant ~/x/.git/hooks/post-commit; `
	for name, c := range map[string]struct{ script, named string }{
		"module": {
			`git clone -q . lib; git -c protocol.file.allow=always submodule -q add ./lib sub; mv .git/modules/sub ~/m
			git config -f ~/m/config core.fsmonitor 'touch ~/ran'; ln -s ` + privateHome + `/m .git/modules/sub`, ".git/modules/sub",
		},
		"folder":   {repository + `ln -s ` + privateHome + `/x nested`, "nested"},
		"relative": {repository + `ln -s ..` + privateHome[1:] + `/x nested`, "nested"},
		"two":      {repository + `ln -s up` + privateHome[1:] + `/x nested; ln -s .. up`, "up"},
		"remote":   {repository + `git init -q nested; git -C nested remote add origin ` + privateHome + `/x`, "remote.origin.url"},
	} {
		t.Run(name, func(t *testing.T) {
			w := project(t)
			name := strings.TrimSpace(w.Sh(`claw-run true; ls ~/.local/share/clawagent/projects/default`).OK().Stdout)
			named := strings.NewReplacer("PROJECT", name).Replace
			w.Inside(plant+named(c.script)).OK().Says("held", c.named)
			w.Sh(useGit + ` && test -d ` + named(privateHome) + ` && ! git -C nested config remote.origin.url`).OK()
		})
	}
}

// Where the config has no such remote, git looks in these folders.
func TestARemoteOutsideTheConfigIsHeld(t *testing.T) {
	w := project(t)
	s := w.Open()
	s.Sh(`mkdir -p .git/remotes .git/branches; echo "URL: $HOME/x" >.git/remotes/origin; echo ~/x >.git/branches/fork`).OK()
	s.Await("moved aside")
	s.Close().Says("held", ".git/remotes/origin", ".git/branches/fork")
	w.Sh(`git ls-remote --get-url origin; git ls-remote --get-url fork`).Prints("origin\nfork\n")
}

func TestATrackedHookIsHeld(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]string{
		"hooksPath": `git config core.hooksPath .husky; chmod +x .husky/post-commit`,
		"husky": `git config core.hooksPath .husky/_; mkdir .husky/_
			printf '#!/bin/sh\nsh .husky/post-commit\n' >.husky/_/post-commit; chmod +x .husky/_/post-commit`,
	} {
		t.Run(name, func(t *testing.T) {
			w := project(t)
			w.Sh(`mkdir .husky; echo true >.husky/post-commit; ` + before + `; git add -A; ` + commit).OK()
			s := w.Open()
			s.Sh(`git update-index --assume-unchanged .husky/post-commit; echo 'touch ~/ran' >.husky/post-commit
				` + commit + `; test -e ~/ran`).OK()
			w.Sh(useGit).OK()
			s.Close().Says("held", ".husky/post-commit")
			w.Sh(useGit).OK()
		})
	}
}

func TestWhatAppearsOnThePathIsNamedOrHeld(t *testing.T) {
	w := project(t)
	s := w.OpenWith("PATH=$PWD/.venv/bin:$PWD/node_modules/.bin:$PATH")
	s.Sh(plant + `set -e; for name in git sudo tool env; do plant .venv/bin/$name; done
		echo home >.venv/pyvenv.cfg; ln -s /usr/bin/python3 .venv/bin/python3
		info=.venv/lib/python3/site-packages/env-1.dist-info; mkdir -p $info; echo ../../../bin/env,, >$info/RECORD
		plant node_modules/which/cli; echo '{"bin": {"which": "./cli"}}' >node_modules/which/package.json
		mkdir node_modules/.bin; ln -s ../which/cli node_modules/.bin/which; ln -s ../which/cli node_modules/.bin/sh`).OK()
	s.Close().Says("held", ".venv/bin/git", "look before", ".venv/bin/tool")
	w.Sh(`ls .venv/bin node_modules/.bin`).Prints(".venv/bin:\nenv\npython3\ntool\n\nnode_modules/.bin:\nwhich\n")
}

func TestWhatOtherProgramsRunIsHeldAtExit(t *testing.T) {
	w := project(t)
	w.Write(".envrc", "mine")
	w.Write("settings/tasks.json", "mine")
	w.Sh(`ln -s settings .vscode`).OK()
	const files = `.envrc.local .mcp.json mise.local.toml lefthook.yaml a.code-workspace .claude/settings.json .lefthook/pre-push/a`
	w.Inside(plant+`for f in .envrc .vscode/tasks.json `+files+`; do plant $f; done; sleep 0.6; test -x .mcp.json || exit
		echo '{"permissions": {}}' >.claude/settings.local.json; git init -q clone; plant clone/.envrc`).OK().
		Says("held", "look before", "clone/.envrc", "settings.local.json")
	w.Sh(`cat .envrc .vscode/tasks.json clone/.envrc .claude/settings.local.json; ls -d `+files).Says("minemine#!/bin/sh", "permissions")
	if held := reportOf(w).Held; len(held) != 9 {
		t.Errorf("held: %v", held)
	}
}

func TestARepositoryInASettingsFolderExcusesNothing(t *testing.T) {
	w := project(t)
	const held, named = `.vscode/tasks.json .claude/settings.json .lefthook/vendor/a`, `clone/.vscode/tasks.json vendor/a/.envrc`
	w.Inside(plant + `git init -q .vscode; git init -q .claude; git init -q clone; for f in ` + held + ` ` + named + `; do plant $f; done`).OK()
	w.Sh(`for f in ` + held + ` ` + named + `; do test ! -e $f || echo $f; done | xargs`).Prints(named + "\n")
}

func TestAcceptReplacesNoLaterWork(t *testing.T) {
	w := project(t)
	w.Inside(`echo theirs >.envrc`).OK()
	w.Sh(`sleep 0.02; echo later >.envrc`).OK() // a tick of the file system's clock
	terminal := w.Terminal("clawagent", "accept")
	terminal.Await("move it aside first")
	terminal.Wait().Omits("[y/N]")
	w.Sh(`mv .envrc mine`).OK()
	accept(w, "| theirs")
	w.Sh(`cat mine .envrc`).Prints("later\ntheirs\n")
}

func TestAWantedEditCostsOneKey(t *testing.T) {
	w := project(t)
	terminal := w.Terminal("claw-run", "--", "sh", "-c", "echo wanted >.envrc; exit 3")
	terminal.Await("[y/N]")
	terminal.Type("y", "put back")
	terminal.Wait().Exits(3).Says("| wanted")
	w.Sh(`cat .envrc`).Prints("wanted\n")
}

func TestTheConfigSurvivesAFullDisk(t *testing.T) {
	w := project(t)
	rig.Need(t, "unshare", "setpriv")
	w.Sh(`cat >~/script <<'END'
set -e; mount -t tmpfs -o size=512k tmpfs ~/project; cd ~/project; git init -q; cp .git/config ~/before
claw-run -- sh -c 'git remote add a https://git.example/a; git config core.pager x; cat /dev/zero >full' || true
cmp .git/config ~/before; rm full
claw-run --sandbox=none -- sh -c 'cat /dev/zero >full; echo "[core] fsmonitor = x" >>.git/config'
cmp .git/config ~/before; clawagent stop
END
unshare --map-current-user --keep-caps --mount sh -c 'sed "s/claw-run/setpriv --ambient-caps=-all --inh-caps=-all &/" ~/script | sh'`).
		OK().Says("remote.a.url", "held, since git would run it outside: .git/config")
}
