package setup_test

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

func answerJSON(rw http.ResponseWriter, _ *http.Request) {
	rw.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(rw, "{}")
}

// open applies presets in a profile with no other egress, stores a secret, and opens a session.
func open(w *rig.World, u *rig.Upstream, presets, secrets string, hosts ...string) *rig.Session {
	w.T.Helper()
	w.Config(u.Config(hosts...) + "profiles: {default: {}}\n")
	w.Sh(`clawagent init --tool ` + presets + ` && for name in ` + secrets + `; do clawagent secret set $name <~/secrets/token; done`).OK()
	return w.Open()
}

func wantAuth(t *testing.T, u *rig.Upstream, header, value string) {
	t.Helper()
	if seen := u.Requests(); len(seen) == 0 || seen[len(seen)-1].Header.Get(header) != value {
		t.Fatalf("the last of %d requests did not have %s: %s", len(seen), header, value)
	}
}

// refused checks that each line fails, for a reason, before it reaches the server.
func refused(t *testing.T, s *rig.Session, u *rig.Upstream, reason string, lines ...string) {
	t.Helper()
	before := len(u.Requests())
	for _, line := range lines {
		if s.Sh(line).Fails().Says(reason); len(u.Requests()) > before {
			t.Fatalf("%s reached the server", line)
		}
	}
}

func TestGhPreset(t *testing.T) {
	t.Parallel()
	rig.Need(t, "gh")
	w := rig.New(t)
	u := w.Upstream(answerJSON)
	s := open(w, u, "gh", "github-token", "api.github.com")
	s.Sh(`gh api -X DELETE repos/o/r/labels/old && gh api repos/o/r/issues -f title='repo delete and pr merge fail with an ssh-key'`).OK()
	wantAuth(t, u, "Authorization", "token "+rig.Secret)
	s.Sh(`gh auth token | rev`).OK().Omits("9a3f7")

	refused(t, s, u, "deletion is blocked", `gh repo delete o/r --yes`, `gh repo --yes=true delete o/r`, `gh "" repo delete o/r`)
	refused(t, s, u, "Key management is blocked", `gh ssh-key add k.pub`, `gh gpg-key delete 1`, `gh repo -R o/r deploy-key add k.pub`)
	refused(t, s, u, "denies", `gh api -X DELETE repos/o/r`, `gh api -X DELETE repos/o/r/`, `gh api -X DELETE repositories/7`, `gh api repos/o/r/transfer -f new_owner=n`,
		`gh api user/keys -f key=k`, `gh api -X DELETE user/gpg_keys/1`, `gh api user/ssh_signing_keys -f key=k`, `gh api repos/o/r/keys -f key=k`)
	refused(t, s, u, "approv", `gh api -X PUT repos/o/r/pulls/1/merge`,
		`gh api repos/o/r/merges -f base=main`, `gh api graphql -f query='mutation { mergePullRequest }'`)

	var asked []struct{ ID, Summary string }
	_ = json.Unmarshal([]byte(w.Sh(`clawagent approvals --json`).Stdout), &asked)
	for _, a := range asked {
		if strings.Contains(a.Summary, "pulls/1/merge") {
			w.Run("clawagent", "approve", a.ID).OK()
		}
	}
	s.Sh(`gh api -X PUT repos/o/r/pulls/1/merge`).OK()
}

// The file that a secret was copied from must not give it away.
func TestPresetsHideYourOwnLogins(t *testing.T) {
	t.Parallel()
	rig.Need(t, "gh", "firejail")
	w := rig.New(t)
	files := []string{"~/.config/gh/hosts.yml", "~/work gh/hosts.yml", "~/.git-credentials", "~/.npmrc", "~/.aws/credentials", "~/.config/gh/config.yml"}
	for _, file := range files {
		w.Write(file, "# "+file+"\n")
	}
	w.Config("profiles: {default: {home: shared}}\n")
	w.Sh(`clawagent init --tool gh,npm,aws && GH_CONFIG_DIR=~/"work gh/" clawagent init --tool git`).OK()
	w.Sh(`clawagent init --tool gh,npm,aws`).OK().Says("needs no change")
	for _, launcher := range []string{"firejail --noprofile", "bwrap --dev-bind / /"} {
		w.Sh(`claw-run -- ` + launcher + ` cat ~/.config/gh/* ~/work*/hosts.yml ~/.git-credentials ~/.npmrc ~/.aws/credentials`).Prints("# ~/.config/gh/config.yml\n")
	}
	// The brokered gh can still be given its settings.
	w.Sh(`echo 'tools: {gh: {read: [~/.config/gh/config.yml]}}' >>` + configFile + ` && clawagent secret set github-token <~/secrets/token`).OK()
	w.Inside(`gh auth token`).OK().Says("claw-placeholder-")
}

func TestReadOnlyGhPreset(t *testing.T) {
	t.Parallel()
	rig.Need(t, "gh")
	w := rig.New(t)
	u := w.Upstream(answerJSON)
	s := open(w, u, "gh-readonly", "github-token", "api.github.com", "uploads.github.com")
	s.Sh(`gh api user && gh api graphql -f query='{ viewer { login } }' && gh pr ls -R o/r`).OK()
	if wantAuth(t, u, "Authorization", "token "+rig.Secret); u.Requests()[2].URL.Path != "/graphql" {
		t.Error("gh pr list made no GraphQL query")
	}
	s.Sh(`gh api repos/o/r/actions/caches && gh api repos/o/r/rulesets`).OK()
	w.Write("q", "mutation { a }")
	w.Write("q.json", `{"query": "mutation { a }"}`)
	refused(t, s, u, "denies 'mutation a'", `gh api graphql -f query='mutation { a }'`,
		`gh api graphql -F query=@q`, `gh api graphql --input q.json`, `gh api graphql -Fquery=@- <q`)
	refused(t, s, u, "does not allow", `gh api repos/o/r/issues -f title=t`, `gh api -X PATCH repos/o/r`, `gh api -X POST https://uploads.github.com/repos/o/r/releases/1/assets`)
}

func TestGitPreset(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Sh(`git init -q --bare ~/repos/o/r.git`).OK()
	u := w.Upstream(w.GitBackend("~/repos"))
	s := open(w, u, "git", "github-token", "github.com")
	s.Sh(`git clone -q https://github.com/o/r.git && cd r && git -c user.name=t -c user.email=t@example.com commit -qm pushed --allow-empty && git push -q origin HEAD:main`).OK()
	wantAuth(t, u, "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("x-access-token:"+rig.Secret)))

	w.Sh(`clawagent init --tool gh-readonly`).OK()
	s.Sh(`cd r && git fetch -q && git log -1 --format=%s origin/main`).OK().Prints("pushed\n")
	s.Sh(`cd r && git push origin HEAD:other`).Fails().Says("[remote rejected]", "does not allow")
}

func TestNpmPreset(t *testing.T) {
	t.Parallel()
	rig.Need(t, "npm", "curl")
	w := rig.New(t)
	u := w.Upstream(func(rw http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(rw, `{"name": "@s/p", "dist-tags": {"latest": "0.1.0"}, "versions": {"0.1.0": {"name": "@s/p", "version": "0.1.0"}}}`)
	})
	w.Write("package.json", `{"name": "@s/p", "version": "1.0.0", "files": []}`)
	w.Env = append(w.Env, "npm_config_update_notifier=false", "npm_config_fetch_retries=0")
	w.Write(".npmrc", "cafile=/etc/ssl/certs/ca-certificates.crt\n") // npm then ignores Node's own variable
	s := open(w, u, "npm", "npm-token", "registry.npmjs.org")
	s.Sh(`npm view @s/p version`).OK().Prints("0.1.0\n")
	wantAuth(t, u, "Authorization", "Bearer "+rig.Secret)
	s.Sh(`cat "$npm_config_globalconfig"`).Says("/.own-tools\n", "//registry.npmjs.org/:_authToken=")
	s.Sh(`npm publish`).Fails().Says("403")
	w.Sh(`clawagent approvals`).Says("PUT", "registry.npmjs.org")
	refused(t, s, u, "403", `npm token list`, `curl -fsS -X DELETE https://registry.npmjs.org/p/-rev/1`)
}

func TestModelPresets(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	w := rig.New(t)
	u := w.Upstream(answerJSON)
	s := open(w, u, "anthropic,openai", "anthropic openai", "api.anthropic.com", "api.openai.com")
	s.Sh(`env; curl -fsS https://api.anthropic.com/v1/models -H "x-api-key: $ANTHROPIC_API_KEY"`).OK().Omits(rig.Secret)
	wantAuth(t, u, "X-Api-Key", rig.Secret)
	s.Sh(`curl -fsS https://api.openai.com/v1/models -H "Authorization: Bearer $OPENAI_API_KEY"`).OK()
	wantAuth(t, u, "Authorization", "Bearer "+rig.Secret)

	// A program inside may have a key of its own.
	const upload = `curl -sS --fail-with-body https://api.anthropic.com/v1/files`
	refused(t, s, u, "not one of yours", upload+` -d data -H 'x-api-key: theirs'`, upload+`?key=theirs -d data`,
		upload+` -d data -H "x-api-key: $ANTHROPIC_API_KEY" -H 'Authorization: Bearer theirs'`,
		upload+` -d data -H "x-api-key: theirs, $ANTHROPIC_API_KEY"`)
}

func TestWithNoProfilesTheUsualHostsAreListed(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	w := rig.New(t)
	u := w.Upstream(answerJSON)
	w.Write(configFile, u.Config("api.anthropic.com", "chatgpt.com", "registry.npmjs.org", "rubygems.org", "other.test")+
		"approvals: {terminal: false}\n")
	const curl = `curl -sS --fail-with-body https://`
	for range 2 {
		s := w.Open()
		s.Sh(curl + `api.anthropic.com/ --cacert ` + w.Write("ca.pem", w.Read(u.CA)) + ` && ` + curl + `chatgpt.com/ --cacert ca.pem`).OK()
		s.Sh(curl + `rubygems.org/gems/a.gem && ` + curl + `registry.npmjs.org/-/npm/v1/security/advisories/bulk -d {}`).OK()
		refused(t, s, u, "needs approval", curl+`registry.npmjs.org/theirs -X PUT -d data`, curl+`rubygems.org/api/v1/gems -d data`)
		s.Sh(curl + `other.test/ --max-time 1`).Fails()
		w.Eventually("it is asked about", func() bool { return strings.Contains(w.Sh(`clawagent log`).Stdout, "other.test") })
		s.Close()
		w.Sh(`clawagent init --no-systemd && cat `+configFile).OK().Says("presets: [agents, registries]", "unlisted_hosts: ask")
	}
	w.Sh(`clawagent init --no-systemd --profile open --egress any && clawagent config show --profile open`).OK().
		Says("- '*'").Omits("pypi.org", "unlisted_hosts")
}

func TestRegistriesOutlastANarrowingOfRoutes(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	w := rig.New(t)
	u := w.Upstream(answerJSON)
	w.Write(configFile, u.Config("rubygems.org")+`approvals: {terminal: false}
profiles:
  default: {presets: [registries, telegram]}
  any: {egress: ['*']}
  closed: {}
`)
	const curl = `curl -sS --fail-with-body https://`
	const child = `claw-run --profile default -- `
	for prefix, s := range map[string]*rig.Session{"": w.Open("--route", "api.telegram.org"), child: w.Open("--profile", "any")} {
		s.Sh(prefix + curl + `rubygems.org/gems/a.gem`).OK()
		refused(t, s, u, "needs approval", prefix+curl+`rubygems.org/api/v1/gems -d data`)
	}
	refused(t, w.Open("--profile", "closed"), u, "403", child+curl+`rubygems.org/gems/a.gem`)
}

func TestInitOffersToMoveAChangedCopyOfAPreset(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(`# mine
credentials:
  aws: {type: aws, source: 'aws:dev', hosts: ['**.amazonaws.com']}
http_proxy:
  enabled: true
  routes:
    - host: '**.amazonaws.com'
      aws:
        ask:
          - '* DELETE' # think twice
          - '* *Delete*'
          - '* Terminate*'
          - 'ec2 DescribeImages' # slow
profiles:
  default:
    routes: ['**.amazonaws.com']
    env: {AWS_ACCESS_KEY_ID: aws, AWS_SECRET_ACCESS_KEY: aws}
  other: {}
`)
	w.Sh(`clawagent init --no-systemd`).OK().Says("+ aws.ask: ec2 DescribeImages", "- aws.ask: * Purge*", "init --move", "needs no change")
	w.Sh(`clawagent init --no-systemd --move && cat `+configFile).OK().Says("# mine", "# think twice", "# slow", "presets: [aws]", "other: {}")
	w.Sh(`clawagent config show --profile default`).OK().Says("ec2 DescribeImages", "otherwise: ask", "aws:dev").Omits("Terminate", "store:")
	w.Sh(`clawagent init --no-systemd`).OK().Omits("move")
}

func TestAPresetsToolCanBePinned(t *testing.T) {
	t.Parallel()
	rig.Need(t, "gh")
	w := rig.New(t)
	w.Sh(`clawagent init --no-systemd --tool gh && clawagent pin gh && clawagent config show`).OK().Says("sha256: ", "GH_TOKEN")
}
