package protect

import (
	"slices"
	"strings"
	"testing"

	"clawagent/agent/config"
	"clawagent/agent/policy/authority"
	"clawagent/proto"
)

func setUp(t *testing.T, text string) (home string, c *config.Config, p Daemon) {
	home = t.TempDir()
	t.Setenv("HOME", home)
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"} {
		t.Setenv(name, "")
	}
	c, err := config.Parse(home+"/c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return home, c, Daemon{Runtime: home + "/run", Programs: home + "/bin", Runs: []string{home + "/runs"}}
}

func exposureIn(guards []proto.Guard, path string) string {
	switch i := slices.IndexFunc(guards, func(g proto.Guard) bool { return g.Path == path }); {
	case i < 0:
		return "open"
	case guards[i].Hide:
		return "hidden"
	}
	return "read-only"
}

func TestTheSandboxAndTheGateGuardTheSameFiles(t *testing.T) {
	home, c, p := setUp(t, `
credentials: {a: {source: 'file:~/token'}, b: {source: 'command:~/fetch'}}
tools: {t: {binary: ~/new}}
http_proxy: {ca: {path: ~/ca}, upstream_ca: ~/roots.pem}
audit: {file: ~/copy.jsonl}`)
	s := Session{Binaries: map[string]string{"t": home + "/old"}, Scope: authority.Scope{Hide: []string{home + "/.env"}}}
	sandbox := p.ForSandbox(c, s)
	gate := p.ForGate(c, s)
	for name, want := range map[string]string{
		"token":                  "hidden hidden",
		"ca/ca.key":              "hidden hidden",
		".local/share/clawagent": "hidden hidden",
		"copy.jsonl":             "hidden read-only",
		"runs":                   "hidden read-only",
		"run":                    "hidden read-only",
		"c.yaml":                 "read-only read-only",
		"roots.pem":              "read-only read-only",
		"fetch":                  "read-only read-only",
		"new":                    "read-only read-only",
		"old":                    "read-only read-only",
		".env":                   "hidden open",
		"notes":                  "open open",
	} {
		path := home + "/" + name
		if got := exposureIn(sandbox, path) + " " + exposureIn(gate, path); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestASessionWithKeysDoesNotSeeTheirFolder(t *testing.T) {
	home, c, p := setUp(t, "")
	keyed := Session{Scope: authority.Scope{SSH: []string{"anything - key"}}}
	got := exposureIn(p.ForSandbox(c, Session{}), home+"/.ssh") + " " + exposureIn(p.ForSandbox(c, keyed), home+"/.ssh")
	if got != "read-only hidden" {
		t.Errorf("got %s", got)
	}
}

func TestAMissingSourceThatASessionCouldMakeIsRefused(t *testing.T) {
	home, c, _ := setUp(t, "credentials: {a: {source: 'command:~/project/fetch'}}")
	if err := CheckSources(c, Session{Workspace: home + "/other"}, nil); err != nil {
		t.Error(err)
	}
	err := CheckSources(c, Session{Workspace: home + "/project"}, nil)
	if err == nil || !strings.Contains(err.Error(), "could make it") {
		t.Errorf("got %v", err)
	}
}
