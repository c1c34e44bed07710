package authority

import (
	"testing"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

func TestOnlyPublicHostsAreAskedAbout(t *testing.T) {
	c := parse(t, `profiles: {default: {unlisted_hosts: ask}}`)
	basis := Basis{Profile: "default", Opened: c, Scope: ScopeOf(c.Profiles["default"])}
	view := Compute(c, basis, nil)
	for host, want := range map[string]rule.Effect{
		"example.com": rule.Ask, "nonlocal": rule.Ask,
		"10.0.0.1": rule.Deny, "fd00::1": rule.Deny, "a.localhost": rule.Deny, "db.internal": rule.Deny,
	} {
		if got := view.Decide(Tunnel{rule.Endpoint{Host: host, Port: 443}}, false).Effect; got != want {
			t.Errorf("%s: got %s", host, got)
		}
	}
	strict := parse(t, `profiles: {default: {}}`)
	basis = Basis{Profile: "default", Opened: strict, Scope: ScopeOf(strict.Profiles["default"])}
	if Compute(c, basis, nil).Scope.AskHosts {
		t.Error("a reload made a session ask")
	}
}

func TestAGrantedToolWidensNoOtherHolderOfItsCredential(t *testing.T) {
	const rest = "tools: {old: {binary: /a, env: {K: key}}, new: {binary: /b, env: {K: key}}}\nprofiles: {default: {tools: [old]}}"
	at := func(hosts string) *config.Config {
		return parse(t, "credentials: {key: {source: 'env:K'"+hosts+"}}\n"+rest)
	}
	under := func(opened, granted, now *config.Config) *View {
		grants := []Grant{{ID: "g", Resource: Resource{ToolKind, "new"}, Config: granted}}
		scope := ScopeOf(opened.Profiles["default"])
		return Compute(now, Basis{Profile: "default", Opened: opened, Scope: scope, Grants: grants}, nil)
	}
	wide := at(", hosts: [a.test, b.test]")
	if under(at(", hosts: [a.test]"), wide, wide).Access("old", rule.Endpoint{Host: "b.test", Port: 443}).Opens() {
		t.Error("the old tool got a new host")
	}
	if _, has := under(at(""), wide, wide).Tool("new"); !has {
		t.Error("the tool was not granted")
	}
	if _, has := under(at(""), wide, at("")).Tool("new"); has {
		t.Error("a reload gave the granted tool the secret in place of a placeholder")
	}
}

func TestAGrantedToolBringsItsDatabaseAndWidensNoEarlierGrant(t *testing.T) {
	const tools = "tools: {a: {binary: /a, env: {K: key}, databases: [db]}, b: {binary: /b, env: {K: key}}}\n" +
		"databases: {db: {type: redis, address: /db}}\nprofiles: {default: {}}\n"
	first := parse(t, tools+"credentials: {key: {source: 'env:K', hosts: [a.test]}}")
	second := parse(t, tools+"credentials: {key: {source: 'env:K', hosts: [a.test, b.test]}}")
	view := Compute(second, Basis{Profile: "default", Opened: parse(t, "profiles: {default: {}}"), Grants: []Grant{
		{ID: "1", Resource: Resource{ToolKind, "a"}, Config: first},
		{ID: "2", Resource: Resource{ToolKind, "b"}, Config: second},
	}}, nil)
	if d := view.Decide(DatabaseLogin{Tool: "a", Database: "db"}, false); d.Effect == rule.Deny {
		t.Error(d.Reason)
	}
	if view.Access("a", rule.Endpoint{Host: "b.test", Port: 443}).Opens() {
		t.Error("the second grant gave the first tool a new host")
	}
}
