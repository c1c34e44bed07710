package authority

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

const rounds = 200

func parse(t testing.TB, text string) *config.Config {
	t.Helper()
	c, err := config.Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return c
}

func open(c *config.Config, profile string, parent *View) *View {
	basis := Basis{Profile: profile, Opened: c, Scope: ScopeOf(c.Profiles[profile])}
	if parent != nil {
		basis.Opened = parent.opened
	}
	return Compute(c, basis, parent)
}

func reload(v *View, now *config.Config, parent *View) *View {
	return Compute(now, Basis{Profile: v.Profile, Opened: v.opened, Scope: v.Scope, Last: v}, parent)
}

// A generator draws configs from few names, so that two of them overlap in many ways.
type generator struct{ *rand.Rand }

func (g generator) one(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) some(choices ...string) string {
	return strings.Join(slices.DeleteFunc(choices, func(string) bool { return g.IntN(3) == 0 }), ", ")
}

func (g generator) folders() string { return g.some("/a", "/a/b", "/c") }

func (g generator) tool() string {
	return fmt.Sprintf("{binary: %s, env: {%s}, read: [%s], write: [%s], %s}",
		g.one("/bin/a", "/bin/b"), g.some("X: x", "Y: y", "Z: bound"), g.folders(), g.folders(),
		g.some("network: host", "confine: false", g.one("ask_args", "blocked_args")+": [{pattern: push}]"))
}

func (g generator) route(host string) string {
	return fmt.Sprintf("{host: '%s', %s}", host, g.some(
		"inject: {header: "+g.one("A", "B")+", value: '{{"+g.one("x", "routed")+"}}'}",
		g.one("ask", "deny", "allow")+": [/push]",
		"when_tainted: "+g.one("ask", "deny")))
}

func (g generator) profile() string {
	logins := "hosts: [" + g.one("a.lib.test", "git@a.lib.test", "other.test") + "]"
	return fmt.Sprintf("{tools: [%s], routes: [%s], egress: [%s], env: {%s}, read: [%s], write: [%s], ssh: [{key: x, %s}]}",
		g.some("t", "u"), g.some("a.lib.test", "'*.lib.test'"),
		g.one("'*'", "'*.lib.test'", "'**.test:443'", "a.lib.test, other.test", ""),
		g.some("KEY: bound"), g.folders(), g.folders(), g.some(logins, "ask: true"))
}

func (g generator) config(t testing.TB) *config.Config {
	return parse(t, fmt.Sprintf(`
credentials:
  x: {source: 'store:x'}
  routed: {source: 'store:routed'}
  y: {source: 'store:y', %s}
  bound: {source: 'store:bound', hosts: [%s], %s}
tools: {t: %s, u: %s}
http_proxy: {enabled: true, allow_private: [%s], routes: [%s, %s]}
profiles: {default: %s, child: %s}
`, g.some("hosts: [other.test]"), g.one("a.lib.test", "'**.test'"), g.some("headers: [A]"), g.tool(), g.tool(),
		g.some("'*.lib.test'", "a.lib.test"), g.route("a.lib.test"), g.route("*.lib.test"), g.profile(), g.profile()))
}

var endpoints = []rule.Endpoint{
	{Host: "a.lib.test", Port: 443}, {Host: "b.lib.test", Port: 443},
	{Host: "other.test", Port: 443}, {Host: "a.lib.test", Port: 22},
}

// rights lists, in words, all that a view lets a session do with the generator's names.
func rights(v *View) (list []string) {
	add := func(has bool, format string, args ...any) {
		if has {
			list = append(list, fmt.Sprintf(format, args...))
		}
	}
	permits := func(act Act, what string) {
		for _, tainted := range []bool{false, true} {
			effect := v.Decide(act, tainted).Effect
			add(effect != rule.Deny, "%s, tainted %v, if approved", what, tainted)
			add(effect == rule.Allow, "%s, tainted %v", what, tainted)
		}
	}
	for _, user := range []string{"git", "root"} {
		permits(Sign{Key: "x", User: user, Addresses: []string{"a.lib.test:22"}}, "log in as "+user)
	}
	permits(Sign{Key: "x", Commit: true}, "sign a commit")
	for _, to := range endpoints {
		permits(Tunnel{to}, "tunnel to "+to.String())
		add(v.Network.MayBePrivate(to), "a private %s", to)
	}
	for _, name := range append([]string{""}, v.Scope.Tools...) {
		tool, _ := v.Tool(name)
		permits(Run{name, []string{"push"}}, "run "+name+string(tool.Binary))
		add(name != "" && onHostNetwork(tool), "%s on the host's network", name)
		add(!confined(tool), "%s unconfined", name)
		for _, credential := range tool.Credentials {
			add(!v.IsBound(credential), "%s holds %s", name, credential)
		}
		read, write := v.folders(tool)
		for _, path := range []string{"/a/x", "/a/b/x", "/c"} {
			add(rule.InFolders(path, read), "%s reads %s", name, path)
			add(rule.InFolders(path, write), "%s writes %s", name, path)
		}
		for _, to := range endpoints {
			send := Send{Tool: name, To: to, Secure: true, Methods: []string{"POST"}, Path: "/push"}
			access := v.AccessFor(send)
			// A tool that holds a secret can send it wherever it can go, and no rule sees that.
			canGo := v.egress.Match(to) || access.Route != "" || name != "" && onHostNetwork(tool)
			add(canGo || access.Opens(), "%s reaches %s", name, to)
			for _, credential := range tool.Credentials {
				if canGo && !v.IsBound(credential) {
					list = append(list, anyWay(name, credential, to))
				}
			}
			if access.Inject != nil {
				permits(send, fmt.Sprint(name, " sends ", *access.Inject, " to ", to))
			}
			for credential := range access.Bound {
				for _, header := range []string{"A", "Authorization"} {
					send.Swaps = []Swap{{Credential: credential, Header: header}}
					permits(send, anyWay(name, credential, to)+" in "+header)
				}
			}
		}
	}
	return list
}

func anyWay(tool, credential string, to rule.Endpoint) string {
	return fmt.Sprintf("%s sends %s to %s", tool, credential, to)
}

func within(t *testing.T, inner, outer *View) {
	t.Helper()
	had := rights(outer)
	for _, right := range rights(inner) {
		anyWay, _, _ := strings.Cut(right, " in ")
		if !slices.Contains(had, right) && !slices.Contains(had, anyWay) {
			t.Fatalf("gained %q\nopened:%s\nnow:%s", right, inner.opened.Text, inner.now.Text)
		}
	}
}

func TestAReloadNeverWidens(t *testing.T) {
	for seed := range uint64(rounds) {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		first := open(g.config(t), "default", nil)
		second := reload(first, g.config(t), nil)
		within(t, second, first)
		within(t, reload(second, g.config(t), nil), first)
	}
}

func TestAReloadThatChangesNothingTakesNothing(t *testing.T) {
	for seed := range uint64(rounds) {
		c := generator{rand.New(rand.NewPCG(seed, 2))}.config(t)
		first := open(c, "default", nil)
		within(t, first, reload(first, parse(t, string(c.Text)), nil))
	}
}

func TestAChildIsWithinItsParent(t *testing.T) {
	for seed := range uint64(rounds) {
		g := generator{rand.New(rand.NewPCG(seed, 3))}
		c := g.config(t)
		parent := open(c, "default", nil)
		child := open(c, "child", parent)
		within(t, child, parent)
		c = g.config(t)
		parent = reload(parent, c, nil)
		within(t, reload(child, c, parent), parent)
		within(t, open(c, "child", parent), parent)
	}
}

func TestSSHLoginsIntersectByMeaning(t *testing.T) {
	profile := func(hosts string) *config.Config {
		return parse(t, "credentials: {k: {source: 'store:k'}}\nprofiles: {default: {ssh: [{key: k"+hosts+"}]}}")
	}
	narrow := profile(", hosts: [git@a.test]")
	for _, wide := range []*config.Config{profile(""), profile(", hosts: [a.test]")} {
		for _, v := range []*View{reload(open(wide, "default", nil), narrow, nil), reload(open(narrow, "default", nil), wide, nil)} {
			if !slices.Equal(v.Scope.SSH, []string{"login git@a.test k"}) {
				t.Errorf("got %q", v.Scope.SSH)
			}
		}
	}
}
