package home_test

import (
	"net/http"
	"testing"

	"clawagent/test/internal/rig"
)

const commit = "git commit -qm work --allow-empty"

func TestGitHasTheUsersSettingsAndNoLogin(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		w.Write("~/.gitconfig", `[user]
name = Home
email = home@example.com
[includeIf "gitdir:~/project/"]
path = ~/.gitconfig-work
[alias]
who = log -1 --format=%ae
[credential]
helper = "!echo password=`+marker+`"
[http]
extraHeader = Authorization: `+marker+`
[url "https://`+marker+`@host.example/"]
insteadOf = https://host.example/
`)
		w.Write("~/.gitconfig-work", "[user]\nemail = work@example.com\n")
		w.Write("~/.config/git/ignore", ".env\nprobe\n")
		w.Write("~/.config/git/attributes", "*.txt diff=text\n")
		w.Sh(`git init -q; touch .env a.txt`).OK()
		inside(w, "", run, `git add -A; `+commit+`; git who; git ls-files; git check-attr diff a.txt`).OK().
			Prints("work@example.com\na.txt\na.txt: diff: text\n")
		inside(w, "", run, `git config --global user.name Other; git config --list`).OK().Omits(marker)
		w.Sh(`git config user.name`).Prints("Home\n")
	})
}

func TestGitInOtherLayouts(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		w.Config(rig.Shell + profile + "    tools: [run]\n")
		w.Sh(`rm probe; git init -q -b main; mkdir api web; touch api/a web/b; git add -A; ` + commit + `
			git worktree add -q ~/linked; echo ` + marker + ` >web/.env`).OK()
		const work = `echo 1 >>a; git add a; ` + commit + `; git status --short --untracked-files=no; ` +
			`run -c 'git branch --show-current'`
		inside(w, "cd ~/linked", run, work).OK().Prints("linked\n")
		inside(w, "cd api", run, work+"; cat ../web/.env || true; ! touch ../web/b").OK().Prints("main\n")
		w.Sh(`git rev-list --count main linked`).Prints("3\n")

		// To name a file in the index does not show it to the next session.
		inside(w, "cd api", run, `cd ..; git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),web/.env`).OK()
		for range 2 {
			inside(w, "cd api", run, "cat ../web/.env").Fails().Omits(marker)
		}

		inside(w, "", run, `git worktree add -q ~/mine`).OK().Says("made the worktree", "it is really at")
	})
}

func TestNothingThatASessionWritesWidensTheNext(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		w.Write("~/other/secret", marker)
		w.Write("~/other/bin/tool", "#!/bin/sh\necho "+marker+"\n")
		w.Sh(`cd ~/other; git init -q; git add -A; ` + commit + `; git worktree add -q ~/other-tree`).OK()
		const look = `cat ~/other/secret ~/other/bin/tool bin/tool; git show HEAD:secret; true`
		for _, plant := range []string{
			`echo "gitdir: $HOME/other/.git" >.git`,
			`echo "gitdir: $HOME/other/.git/worktrees/other-tree" >.git`,
			`ln -s ~/other/.git .git`,
			`ln -s ~/other/bin bin`,
			`mkdir bin; ln -s ~/other/bin/tool bin/tool`,
			`git init -q; git config core.excludesFile ~/other/secret; git config include.path ~/other/secret`,
		} {
			inside(w, "", run, "rm -rf .git bin; "+plant).OK()
			inside(w, "PATH=$PWD/bin:$PATH", run, "set +e; "+look+"; grep -r "+marker+" /run/clawagent/git; true").
				OK().Omits(marker)
		}
	})
}

func TestAnSSHRemoteTakesTheHTTPSRoute(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		git := w.GitBackend("~/server")
		u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
			if _, password, _ := r.BasicAuth(); password == rig.Secret {
				git(rw, r)
			}
		})
		w.Config(`credentials: {token: {source: "file:~/secrets/token"}}` + "\n" + u.Config("git.example") +
			"  routes: [{host: git.example, inject: {header: Authorization, value: 'Basic x:{{token}}'}}]\n" +
			profile + "    routes: [git.example]\n")
		w.Write("~/.ssh/config", "Host work\n  HostName git.example\n")
		w.Sh(`git init -q --bare ~/server/app.git; git init -q; ` + commit).OK()
		inside(w, "", run, `git push -q git@git.example:app.git HEAD:refs/heads/a; git push -q work:app.git HEAD:refs/heads/b`).OK()
		w.Sh(`git -C ~/server/app.git branch`).Prints("  a\n  b\n")
	})
}

func TestSignedCommitsNeedNoSetUp(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		rig.Need(w.T, "ssh-keygen")
		w.Sh(`git init -q; ssh-keygen -qt ed25519 -N '' -f ~/secrets/key; echo "* $(cat ~/secrets/key.pub)" >~/signers`).OK()
		w.Write("~/.ssh/config", "Host box\n  HostName box.example\n  Port 2222\n  IdentityFile ~/.ssh/"+marker+"\n")
		w.Config(`credentials: {key: {source: "file:~/secrets/key"}}` + "\n" + profile +
			"    ssh: [{key: key, hosts: ['box.example:2222'], sign_commits: true}]\n")
		inside(w, "", run, commit+`; ssh -G box`).OK().Says("hostname box.example", "port 2222").Omits(marker)
		w.Sh(`git -c gpg.ssh.allowedSignersFile=~/signers verify-commit HEAD`).OK()
	})
}
