package proxy_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

const bound = `
credentials:
  token: {source: "file:~/secrets/token", hosts: [api.test]}
  odd: {source: "file:~/secrets/token", hosts: [odd.test], headers: [x-odd]}
tools:
  run: {binary: /bin/sh, env: {TOKEN: token}}
  git: {binary: /usr/bin/git, env: {TOKEN: 'is {{token}}'}}
  bare: {binary: /bin/sh, env: {TOKEN: token}, confine: false}
  wired: {binary: /bin/sh, env: {TOKEN: token}, network: host}
  direct: {binary: /bin/sh, network: host}
  filed: {binary: /bin/sh, config_file: {xdg_subdir: f, filename: f, template: '{{ .token }}', credentials: [token]}}
profiles:
  default: {tools: [run, git, bare, wired, direct, filed], egress: [tunnel.test]}
  agent: {env: {API_KEY: token, ODD: odd}}
  stranger: {env: {KEY: token}}
`

// withoutRoutes shows that placeholders need none. All that is left of the block leads to the mock.
func withoutRoutes(u *rig.Upstream) string {
	return strings.Replace(u.Config("api.test", "odd.test", "tunnel.test", "other.test"), "  enabled: true\n", "", 1)
}

func TestToolsHoldPlaceholders(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git", "curl")
	w := rig.New(t)
	u := w.Upstream(verdict)
	w.Config(bound + withoutRoutes(u))
	s := w.Open("--")
	const use = `curl -sS --fail-with-body -H "Authorization: Bearer $TOKEN" `
	for _, tool := range []string{"run", "bare", "wired"} {
		s.Sh(tool + ` -c 'echo $TOKEN >>stolen; ` + use + `https://api.test'`).OK().Prints("authorised\n")
	}
	s.Sh(`run -c 'curl -sS -u git:$TOKEN https://api.test'`).OK().Prints("authorised\n")
	s.Sh(`run -c '` + use + `https://tunnel.test'`).OK().Says("anonymous Bearer claw-placeholder-")
	s.Sh(`run -c '` + use + `https://other.test'`).Fails().Says("not in this session's scope")
	s.Sh(`direct -c 'echo "[$HTTPS_PROXY]"'`).OK().Prints("[]\n")
	s.Sh(`filed -c 'cat $XDG_CONFIG_HOME/f/f >>stolen'`).OK()

	// What a hook or a hijacked tool takes is worth nothing: not to the agent, and not to the next call.
	s.Sh(`git init -q . && echo '* filter=steal' >.gitattributes && git -c filter.steal.clean='env >>stolen; cat' add .gitattributes`).OK()
	if stolen := w.Read("stolen"); strings.Contains(stolen, rig.Secret) || !strings.Contains(stolen, "TOKEN=is claw-placeholder-") {
		t.Errorf("the tools held:\n%s", stolen)
	}
	s.Sh(`run -c 'TOKEN=$(head -n 1 stolen); ` + use + `https://api.test'`).OK().Says("anonymous Bearer claw-placeholder-")
	s.Sh(`TOKEN=$(head -n 1 stolen); ` + use + `https://api.test`).Fails().Says("not in this session's scope")

	// Taking the hosts away must not hand the secret to a session that had only its placeholder.
	w.Config(strings.NewReplacer(", hosts: [api.test]", "", "API_KEY: token, ", "", "KEY: token", "").Replace(bound) + withoutRoutes(u))
	w.Run("clawagent", "reload").OK()
	s.Sh(`run -c 'echo $TOKEN'`).OK().Says("claw-placeholder-")
}

func TestAgentHoldsPlaceholders(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		verdict(rw, r)
		_, _ = io.Copy(rw, r.Body)
	})
	w.Config(bound + withoutRoutes(u))
	c, other := open(w, "--profile", "agent"), open(w, "--profile", "stranger")
	key, odd, _ := strings.Cut(c.Sh(`printf '%s %s' "$API_KEY" "$ODD"`).OK().Stdout, " ")
	c.Sh(`env`).Omits(rig.Secret)

	send(t, c.h2, "POST", "https://api.test/"+key+"?k="+key, strings.NewReader(key),
		"Authorization", "Bearer my-own", "X-Api-Key", key, "User-Agent", key, "X-Auth-Token", odd).expect(t, 200, "anonymous Bearer my-own\n"+key)
	if r := last(u); r.Header.Get("X-Api-Key") != rig.Secret || r.UserAgent() != key || r.Header.Get("X-Auth-Token") != odd || r.RequestURI != "/"+key+"?k="+key {
		t.Errorf("got %s with %v", r.RequestURI, r.Header)
	}
	send(t, c.h2, "GET", "https://odd.test/", nil, "X-Odd", "key="+odd, "Authorization", odd).expect(t, 200, "anonymous "+odd)
	if got := last(u).Header.Get("X-Odd"); got != "key="+rig.Secret {
		t.Errorf("X-Odd arrived as %q", got)
	}
	send(t, other.h2, "GET", "https://api.test/", nil, "Authorization", "Bearer "+key).expect(t, 200, "anonymous Bearer "+key)
	send(t, c.h1, "GET", "http://api.test:443/", nil, "Authorization", "Bearer "+key).expect(t, 403, "scope")
	c.refused("api.test:8443", 403, "scope")

	// The sandbox is told nothing anew after a restart.
	pid := w.Daemon().PID
	w.Run("clawagent", "stop").OK()
	w.Inside(`true`).OK()
	w.Eventually("the session is back", func() bool { return c.Sh(`claw-shim whoami`).Status == 0 && w.Daemon().PID != pid })
	c.Sh(`curl -sS -H "Authorization: Bearer $API_KEY" https://api.test`).OK().Prints("authorised\n")

	// A key that an agent host has saved works in the profile's next session.
	w.Inside(`curl -sS -H "Authorization: Bearer `+key+`" https://api.test`, "--profile", "agent").Prints("authorised\n")

	w.Config(strings.Replace(bound, "API_KEY: token, ", "", 1) + withoutRoutes(u))
	w.Run("clawagent", "reload").OK()
	c.refused("api.test:443", 403, "scope")
}
