package rules_test

import (
	"testing"

	"clawagent/test/internal/rig"
)

// forge makes the bare repositories acme/app and acme/other under ~/repos, and the project a clone of the first.
func forge(w *rig.World, host string) {
	w.T.Helper()
	rig.Need(w.T, "git")
	w.Sh(`git init -q -b main && git config user.name t && git config user.email t@example.com &&
		echo probe >.git/info/exclude && git commit -qm first --allow-empty &&
		git clone -q --bare . ~/repos/acme/app.git && git clone -q --bare . ~/repos/acme/other.git &&
		git remote add origin https://` + host + `/acme/app.git`).OK()
}

// refs lists those of acme/app on the server.
func refs(w *rig.World) rig.Result { return w.Sh(`git -C ~/repos/acme/app.git for-each-ref`).OK() }

const commit = `git commit -qm "$RANDOM$RANDOM" --allow-empty`

func TestGitRules(t *testing.T) {
	t.Parallel()
	rig.Need(t, "ssh-keygen")
	w := rig.New(t)
	forge(w, "git.example")
	w.Sh(`cd ~/repos/acme/app.git && git config receive.certNonceSeed seed && git config receive.advertisePushOptions true`).OK()
	u := w.Upstream(w.GitBackend("~/repos"))
	w.Config(credential + u.Config("git.example") + `  routes:
    - host: git.example
      inject: {header: Authorization, value: 'Basic x:{{token}}'}
      git:
        allow: ['fetch acme/app', 'push acme/app:refs/heads/agent/**']
        ask: ['push acme/app:refs/heads/main']
        deny: ['push-option **:ci.skip']
`)
	s := w.Open()

	// Over HTTP/2, git hangs now and then at the end of a large push.
	s.Sh(`GIT_TRACE_CURL=1 git ls-remote`).OK().Says("info/refs?service=git-upload-pack HTTP/1.1")

	// Forward, by the pack: a new branch, many commits that git packs as deltas, and a merge.
	s.Sh(`git fetch -q && git push -q origin HEAD:agent/a &&
		for i in 1 2 3 4 5 6; do git commit -qm "$(seq 300) $i" --allow-empty; done && git push -q origin HEAD:agent/a &&
		git checkout -qb side HEAD~3 && ` + commit + ` && git merge -q --no-edit main && git push -q origin HEAD:agent/a`).OK()
	// Forward, by the server's word: the commits between are there already.
	s.Sh(commit + ` && ` + commit + ` && git push -q origin HEAD:agent/b && git push -q origin HEAD~1:agent/a &&
		` + commit + ` && git push -q origin HEAD:agent/a`).OK()

	before := refs(w).Stdout
	s.Sh(`git push -f origin HEAD~1:agent/a`).Fails().
		Says("[remote rejected]", "does not allow 'force-push acme/app:refs/heads/agent/a'")
	w.Run("clawagent", "why").Says("force-push acme/app:refs/heads/agent/a")
	s.Sh(`git commit -q --amend -m other --allow-empty && git push -f origin HEAD:agent/a`).Fails().Says("force-push")
	s.Sh(`git push origin :agent/b`).Fails().Says("does not allow 'delete acme/app:refs/heads/agent/b'")
	s.Sh(`git push origin HEAD:agent/c HEAD:release`).Fails().Says("HEAD -> agent/c (clawagent", "refs/heads/release")
	s.Sh(`git push -o ci.skip origin HEAD:agent/c`).Fails().Says("denies 'push-option acme/app:ci.skip'")
	s.Sh(`git push -o merge_request.auto_merge origin HEAD:agent/c`).Fails().Says("does not allow 'push-option")
	s.Sh(`git ls-remote https://git.example/acme/other`).Fails().Says("does not allow 'fetch acme/other'")
	s.Sh(`git push https://git.example/acme/other HEAD:agent/c`).Fails().Says("does not allow 'push acme/other")
	s.Sh(`ssh-keygen -qt ed25519 -N '' -f /tmp/key`).OK()
	const signed = `git -c gpg.format=ssh -c user.signingKey=/tmp/key push --signed -o note=x origin `
	s.Sh(signed+`HEAD:agent/c HEAD:release`).Fails().Says("[remote rejected]", "'push acme/app:refs/heads/release'")
	refs(w).Prints(before)
	s.Sh(signed + `HEAD:agent/c`).OK()

	// A push that is over git's buffer asks once, and the yes is for the commit that was shown.
	s.Sh(`head -c 3M /dev/urandom >big && git add big && git commit -qm big && git push origin HEAD:main`).Fails().
		Says("[remote rejected]", "clawagent approve")
	if all := w.Waiting(""); len(all) != 1 {
		t.Fatalf("the push asked %d times: %+v", len(all), all)
	}
	w.Approve("push acme/app:refs/heads/main")
	s.Sh(commit + ` && git push origin HEAD:main`).Fails().Says("needs approval")
	s.Sh(`git push origin HEAD~1:main`).OK()
	w.LoggedOps("allow fetch acme/app", "allow push acme/app:refs/heads/main", "deny delete acme/app:refs/heads/agent/b")
}

func TestCheckWarnsOfAKeyThatGetsRoundGitRules(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(credential + `http_proxy:
  enabled: true
  routes: [{host: 'git.example:8443', git: {deny: ['force-push **']}}]
profiles:
  direct: {routes: ['git.example:8443'], ssh: [{key: token, hosts: ['git@ssh.git.example:443']}]}
  open: {routes: ['git.example:8443'], ssh: [{key: token}]}
  elsewhere: {routes: ['git.example:8443'], ssh: [{key: token, hosts: [other.example]}]}
  unruled: {ssh: [{key: token, hosts: [git.example]}]}
`)
	w.Sh(`clawagent check | grep 'push round the rules in http_proxy.routes.0.git'`).
		Says("profile direct", "profile open").Omits("elsewhere", "unruled")
}
