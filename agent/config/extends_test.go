package config_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"clawagent/agent/config"
)

func TestExtendsAddsListsAndReplacesTheRest(t *testing.T) {
	c, err := config.Parse("c.yaml", []byte(`
profiles:
  a: {extends: b, egress: [a.test, c.test], vars: {X: a}, hold: false, ports: ['05432']}
  b: {extends: c, unlisted_hosts: deny, workspaces: [/b]}
  c: {ttl: 1h, egress: [c.test], vars: {X: c, Y: c}, unlisted_hosts: ask, hold: true, ports: ['5432:5432']}
`))
	if err != nil {
		t.Fatal(err)
	}
	a := c.Profiles["a"]
	for name, pair := range map[string][2]any{
		"egress":         {a.Egress, []string{"c.test", "a.test"}},
		"ports":          {a.Ports, []string{"5432"}},
		"vars":           {a.Vars, map[string]string{"X": "a", "Y": "c"}},
		"ttl":            {a.TTL, config.Duration(time.Hour)},
		"unlisted_hosts": {a.UnlistedHosts, "deny"},
		"hold":           {*a.Hold, false},
		"workspaces":     {len(a.Workspaces), 0},
		"the base":       {c.Profiles["c"].Vars["X"], "c"},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s: got %v, want %v", name, pair[0], pair[1])
		}
	}
}

func TestAProfilesMistakesNameTheirLine(t *testing.T) {
	for line, want := range map[string]string{
		"b: {extends: nope}":                         `"nope" is not defined`,
		"b: {extends: b}":                            "cycle (b extends b)",
		"b: {extends: c}\n  c: {extends: b}":         "cycle (b extends c extends b)",
		"b: {workspaces: [/w]}":                      "the profile a has /w too",
		"b: {ports: [http]}":                         "not a port",
		"b: {ports: ['2000:db.test']}":               "not a port",
		"b: {publish: ['2000:0']}":                   "not a port",
		"b: {extends: a, ports: ['2000:db.test:1']}": "cannot lead to both",
		"b: {extends: a, publish: [2000]}":           "both lead out and be published",
		"b: {vars: {HTTPS_PROXY: x}}":                "set by the session",
		"b: {unlisted_hosts: allow}":                 "ask, deny",
		"b: {tools: [nope]}\n  c: {extends: b}":      `"nope" is not defined`,
	} {
		_, err := config.Parse("c.yaml", []byte("profiles:\n  a: {workspaces: [/w], ports: [2000]}\n  "+line))
		if err == nil || !strings.HasPrefix(err.Error(), "c.yaml:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", line, err)
		}
	}
	_, err := config.Parse("c.yaml", []byte("http_proxy:\n  enabled: true\n  routes: [{host: a.test, profiles: [nope]}]"))
	if err == nil || !strings.HasPrefix(err.Error(), "c.yaml:3: ") {
		t.Errorf("got %v", err)
	}
}

func TestWhatClashesOnlyByExtendsIsAnError(t *testing.T) {
	const base = `credentials: {key: {source: 'env:K'}}
databases: {one: {type: redis, address: /a}, two: {type: redis, address: /b}}
profiles:
  a: {databases: [one], ssh: [{key: key}]}
  b: {extends: a, `
	for keys, want := range map[string]string{
		"databases: [two]":                       "both set REDIS_URL",
		"vars: {REDIS_URL: x}":                   "the env of the database one",
		"ssh: [{key: key, hosts: [git@a.test]}]": "both with and without hosts",
	} {
		_, err := config.Parse("c.yaml", []byte(base+keys+"}"))
		if err == nil || !strings.HasPrefix(err.Error(), "c.yaml:5: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", keys, err)
		}
	}
	if _, err := config.Parse("c.yaml", []byte(base+"databases: [one], ssh: [{key: key}]}")); err != nil {
		t.Error(err)
	}
}
