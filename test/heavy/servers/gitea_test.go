//go:build heavy

package servers_test

import (
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

func TestGitAndLFSAgainstGitea(t *testing.T) {
	w := newWorld(t, "git-lfs/bin/git-lfs")
	gitea := w.Gitea("git.example")
	gitea.Create("/api/v1/user/repos", `{"name": "app", "private": true, "auto_init": true, "default_branch": "main"}`)
	w.Write("~/.gitconfig", "[user]\nname = t\nemail = t@example.com\n")
	w.Config(`credentials: {token: {source: "file:~/secrets/token"}}
profiles: {default: {home: private, inherit: [git], routes: [git.example]}}
` + gitea.Config("git.example") + `  routes:
    - host: git.example
      inject: {header: Authorization, value: 'Basic acme:{{token}}'}
      git: {allow: ['fetch acme/app', 'push acme/app:refs/heads/agent/**']}
`)
	s := w.Open()
	const commit = `git commit -qm "$RANDOM" --allow-empty && `
	s.Sh(`git lfs install --skip-repo && git clone -q https://git.example/acme/app && cd app && git lfs track '*.bin' &&
		head -c 3M /dev/urandom | tee a.bin >plain && git add -A && ` + commit + `git push origin HEAD:agent/a`).OK()
	s.Sh(`git clone -qb agent/a https://git.example/acme/app again && cmp app/a.bin again/a.bin`).OK()
	// The second push of agent/a has no pack to show that it goes forward, so Gitea is asked.
	s.Sh(`cd app && ` + commit + commit + `git push -q origin HEAD:agent/b && git push -q origin HEAD:agent/a`).OK()
	s.Sh(`cd app && git push -f origin HEAD~1:agent/a`).Fails().Says("[remote rejected]", "force-push")
	s.Sh(`cd app && git push origin HEAD:main`).Fails().Says("[remote rejected]", "'push acme/app:refs/heads/main'")
	if _, branch := gitea.Call("GET", "/api/v1/repos/acme/app/branches/main", ""); !strings.Contains(branch, "Initial commit") {
		t.Errorf("main has moved: %s", branch)
	}
	s.Lacks(rig.Secret)
}

func TestCraneAgainstGitea(t *testing.T) {
	w := newWorld(t, "crane/bin/crane")
	gitea := w.Gitea("registry.example")
	w.Config(gitea.Config("registry.example") + narrow)
	w.Sh(`clawagent init --no-systemd --tool registry=acme@registry.example &&
		clawagent secret set registry-registry-example <~/secrets/token`).OK()
	s := w.Open()
	const image = "registry.example/acme/app:1"
	const push = `crane append -f layer.tar -t ` + image
	s.Sh(`head -c 2M /dev/urandom >file && tar cf layer.tar file && ` + push).Fails().Says("needs approval")
	w.Run("clawagent", "approve", w.Waiting("push acme/app")[0].ID, "--for", "1m").OK()
	s.Sh(push).OK()
	s.Sh(`crane -v export ` + image + ` - 2>trace | tar xO file | cmp - file`).OK()

	// Gitea's tokens are JWTs that last a day.
	const jwt = "eyJhbGci"
	s.Sh(`curl -sS 'https://registry.example/v2/token?scope=repository:acme/app:pull'; crane auth token registry.example/acme/app`).
		Omits(jwt)
	s.Lacks(rig.Secret, jwt)
	w.Run("clawagent", "revoke", s.ID).OK()
	s.Sh(`crane manifest ` + image).Fails()
}
