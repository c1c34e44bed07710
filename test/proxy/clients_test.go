package proxy_test

import (
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"clawagent/agent/audit"
	"clawagent/test/internal/rig"
)

var noNetwork = []string{"--", "firejail", "--net=none"}

func TestRealClients(t *testing.T) {
	t.Parallel()
	rig.Need(t, "firejail", "curl", "python3", "openssl")
	w := rig.New(t)
	u := w.Upstream(verdict)
	w.Config(token + "profiles:\n  default: {routes: [api.test, h1.test], egress: [tunnel.test]}\n" + u.Config("api.test", "h1.test", "tunnel.test", "other.test") + routes)
	self, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	must(t, os.Chmod(w.Write("goclient", string(self)), 0o700))
	s := w.Open(noNetwork...)

	s.Sh(`curl -sS -w '%{http_version}' https://api.test/a?key=hush`).OK().Prints("authorised\n2")
	s.Sh(`curl -sS --http1.1 -H 'Authorization: mine' https://h1.test/`).OK().Prints("authorised\n")
	s.Sh(`curl -sS --http1.0 https://api.test/`).OK().Prints("authorised\n")
	s.Sh(`./goclient get https://api.test/`).OK().Prints("HTTP/2.0 authorised\n")
	python := `python3 -c 'import ssl, sys, urllib.request as u
strict = ssl.create_default_context(); strict.verify_flags |= ssl.VERIFY_X509_STRICT
print(u.urlopen(sys.argv[1], context=strict).read().decode(), end="")' `
	s.Sh(python + "https://api.test/").OK().Prints("authorised\n")
	s.Sh(`openssl s_client -connect api.test:443 \
		-x509_strict -purpose sslserver -auth_level 2 -verify_hostname api.test -verify_return_error`).OK().Says("Verification: OK")

	// The bundle has the roots that were there before, too.
	s.Sh(`curl -sS https://tunnel.test/`).OK().Prints("anonymous \n")
	s.Sh(`grep -c BEGIN "$SSL_CERT_FILE" | awk '$1 < 20 {exit 1}' && ! grep -q PRIVATE "$SSL_CERT_FILE" && cmp "$SSL_CERT_FILE" "$CODEX_CA_CERTIFICATE"`).OK()

	const why = "add other.test to egress in the profile default"
	s.Sh(`curl -sS -w "%{http_code}" https://other.test/`).OK().Says(why, "}\n403")
	s.Sh(`curl -sS http://other.test/`).Says(why)
	s.Sh(`git ls-remote https://other.test/r`).Fails().Says(why)
	s.Sh(`./goclient get https://other.test/`).Fails().Says(why)
	s.Sh(python + "https://other.test/").Fails().Says(why)
	// Python reads no reply until it has sent all.
	s.Sh(`python3 -c 'import urllib.request as u; u.urlopen("http://other.test/", bytes(20000000))'`).Says("HTTP Error 403")
	if slices.ContainsFunc(u.Requests(), func(r *http.Request) bool { return r.Host == "other.test" }) {
		t.Error("a refused host was reached")
	}

	s.Sh(`echo mine >page; python3 -m http.server 8123 --bind 127.0.0.1 &>/dev/null &
		curl -sS --retry 50 --retry-delay 1 --retry-connrefused localhost:8123/page 127.0.0.1:8123/page 2>/dev/null; kill $!`).Prints("mine\nmine\n")

	s.Sh(`CURL_CA_BUNDLE=` + w.Write("other.pem", w.Read(u.CA)) + ` curl -sS https://api.test/`).Exits(60)
	w.Eventually("the log explains it", func() bool { return strings.Contains(w.Run("clawagent", "why").Stdout, "SSL_CERT_FILE") })

	records := w.Records()
	if !slices.ContainsFunc(records, func(r audit.Record) bool {
		return r.Kind == audit.HTTP && r.Session == s.ID && r.Method == http.MethodGet && r.Host == "api.test" && r.Path == "/a" && r.Status == 200 && slices.Equal(r.Credentials, []string{"token"})
	}) {
		t.Errorf("the request is not in the log: %+v", records)
	}
	if !slices.ContainsFunc(records, func(r audit.Record) bool { return r.Decision == "deny" && r.Rule == "scope" && r.Status == 403 }) {
		t.Errorf("the refusal is not in the log: %+v", records)
	}
	w.Run("clawagent", "log", "--json").OK().Omits(rig.Secret, "hush")
	s.Sh(`env; cat "$SSL_CERT_FILE" ~/.local/share/clawagent/ca/*`).Omits(rig.Secret, "PRIVATE KEY")
}

func TestGitAndGh(t *testing.T) {
	t.Parallel()
	rig.Need(t, "firejail", "git", "gh")
	gh, _ := exec.LookPath("gh")
	w := rig.New(t)
	w.Sh(`git init -q --bare -b main ~/served/o/r && git config --global user.name t && git config --global user.email t@example.test`).OK()
	backend := w.GitBackend("~/served")
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		switch {
		case r.Host != "git.test":
			verdict(rw, r)
		case r.Header.Get("Authorization") == basic("git:"+rig.Secret):
			backend(rw, r)
		default:
			rw.WriteHeader(http.StatusForbidden)
		}
	})
	w.Config(`
credentials:
  token: {source: "file:~/secrets/token", hosts: [git.test, api.test, hub.test]}
tools:
  gh: {binary: ` + gh + `, env: {GH_ENTERPRISE_TOKEN: token, GH_HOST: hub.test, GH_NO_UPDATE_NOTIFIER: "1"}}
profiles:
  default: {tools: [gh], routes: [git.test, api.test]}
` + u.Config("git.test", "api.test", "hub.test") + `
  routes:
    - {host: git.test, inject: {header: Authorization, value: 'Basic git:{{token}}'}}
    - {host: api.test, ` + inject + `}
    - {host: hub.test, deny: ['DELETE /**']}
`)
	s := w.Open(noNetwork...)
	// Above 1 MiB, git sends its pack in chunks.
	s.Sh(`git clone -q https://git.test/o/r a && cd a && head -c 2000000 /dev/urandom >big && git add big && git commit -qm big && git push -q origin HEAD:main &&
		cd .. && git -c http.version=HTTP/1.1 clone -q https://git.test/o/r b && cmp a/big b/big`).OK()
	s.Sh(`curl -sS https://api.test/`).OK().Prints("authorised\n")
	s.Sh(`gh api user`).OK().Says("authorised")
	s.Sh(`gh auth token --hostname hub.test`).OK().Says("claw-placeholder-")
	// The route is not in the profile, but its rules hold.
	s.Sh(`gh api -X DELETE repos/o/r`).Fails().Says("denies 'DELETE /**'")
	if r := last(u); r.Method != http.MethodGet || r.URL.Path != "/api/v3/user" {
		t.Errorf("the last request to arrive was %s %s", r.Method, r.URL)
	}
}

func TestEverySandboxHasTheProxy(t *testing.T) {
	t.Parallel()
	rig.EachLauncher(t, func(t *testing.T, w *rig.World, launcher []string) {
		w.Config(token + w.Upstream(verdict).Config("api.test") + routes)
		w.Run(slices.Concat([]string{"claw-run"}, launcher, strings.Fields(fetch))...).OK().Prints("authorised\n")
	})
}
