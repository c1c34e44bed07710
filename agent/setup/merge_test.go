package setup

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"clawagent/agent/config"
)

const wanted = "tools:\n  # why\n  b: {binary: /b}\nprofiles:\n  default:\n    tools: [b]\n"

var merges = []struct{ name, before, after string }{
	{"empty", "", "tools:\n  # why\n  b: {binary: /b}\n\nprofiles:\n  default:\n    tools: [b]\n"},
	{"deep indent, comments, no last newline",
		"tools:\n    a:\n        binary: /é # mine\n\n# on profiles\nprofiles:\n    default:\n        tools:\n        - a",
		"tools:\n    a:\n        binary: /é # mine\n    # why\n    b: {binary: /b}\n\n# on profiles\nprofiles:\n    default:\n        tools:\n        - a\n        - b\n"},
	{"BOM, CRLF, keys with no value",
		"\uFEFFtools:\r\nprofiles:\r\n  default:\r\n",
		"\uFEFFtools:\r\n  # why\r\n  b: {binary: /b}\r\nprofiles:\r\n  default:\r\n    tools: [b]\r\n"},
	{"flow, with brackets in text",
		`{"tools": {"a": {"binary": "/}"}}, "profiles": {"default": {"tools": ['a]', ]}}}`,
		`{"tools": {"a": {"binary": "/}"}, b: {binary: /b}}, "profiles": {"default": {"tools": ['a]', b]}}}`},
	{"a block of text that looks like comments",
		"---\nprofiles: {default: {tools: []}}\ntools:\n  a:\n    t: |\n      x\n      # y\n...\n",
		"---\nprofiles: {default: {tools: [b]}}\ntools:\n  a:\n    t: |\n      x\n      # y\n  # why\n  b: {binary: /b}\n...\n"},
	{"the user's own tool", "tools: {b: {binary: /mine}}\nprofiles: {default: {tools: [b]}}\n", "tools: {b: {binary: /mine}}\nprofiles: {default: {tools: [b]}}\n"},
	{"a mapping that inherits other keys",
		"x-a: &a {ttl: 1h}\ntools: {b: {}}\nprofiles:\n  default:\n    <<: *a\n",
		"x-a: &a {ttl: 1h}\ntools: {b: {}}\nprofiles:\n  default:\n    <<: *a\n    tools: [b]\n"},
	// Adding to these would widen another profile too.
	{"an anchor in use", "profiles:\n  default: &d {tools: [a]}\n  other: *d\n", ""},
	{"an alias", "profiles:\n  other: {tools: &t [a]}\n  default: {tools: *t}\n", ""},
	{"an inherited list", "profiles:\n  other: &o {tools: [a]}\n  default:\n    <<: *o\n", ""},
}

func merged(text string) (string, error) {
	want, _ := parse(wanted)
	d := draft{text: text}
	err := d.merge(want)
	return d.text, err
}

func TestMerge(t *testing.T) {
	for _, c := range merges {
		got, err := merged(c.before)
		if c.after == "" && (err == nil || !strings.Contains(err.Error(), "add this there yourself:\n- b")) || c.after != "" && (err != nil || got != c.after) {
			t.Errorf("%s: got %q, %v\nwant %q", c.name, got, err, c.after)
		}
	}
}

func FuzzMergeOnlyInsertsAndOnlyOnce(f *testing.F) {
	for _, c := range merges {
		f.Add(c.before)
	}
	f.Fuzz(func(t *testing.T, before string) {
		after, err := merged(before)
		if err != nil {
			return
		}
		rest := before
		for i := range len(after) {
			rest = strings.TrimPrefix(rest, after[i:i+1])
		}
		if again, err := merged(after); rest != "" || again != after || err != nil {
			t.Fatalf("%q became %q, then %q, %v", before, after, again, err)
		}
	})
}

// furnish makes a home with what the presets look for.
func furnish(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("KUBECONFIG", home+"/kubeconfig")
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", home+"/key.json")
	_ = os.Mkdir(home+"/.ssh", 0o700)
	for name, text := range map[string]string{
		"kubeconfig": `{current-context: a, contexts: [{name: a, context: {cluster: a}}],
			clusters: [{name: a, cluster: {server: "https://a.test"}}]}`,
		"key.json":    `{"type": "service_account"}`,
		".ssh/config": "Host box\n  HostName 127.0.0.1\n  IdentityFile " + home + "/key\n",
	} {
		if err := os.WriteFile(home+"/"+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := exec.Command("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", home+"/key").Run(); err != nil {
		t.Fatal("ssh-keygen: ", err)
	}
}

func TestPresetsLoadTogetherWithoutWarnings(t *testing.T) {
	o := Options{Config: t.TempDir() + "/config.yaml", Profile: config.DefaultProfile}
	furnish(t)
	for i, first := range PresetNames() {
		for _, second := range []string{PresetNames()[(i+1)%len(PresetNames())]} {
			presets, err := findPresets([]string{first, second})
			if err != nil {
				t.Fatal(err)
			}
			if p, err := planConfig(o, presets, nil); err != nil || len(p.to.Warnings)+len(p.kept) > 0 {
				t.Errorf("%s and %s: %v, %+v", first, second, err, p)
			}
		}
	}
}

func TestAPrivateSSHHostIsAllowed(t *testing.T) {
	furnish(t)
	presets, _ := findPresets([]string{"ssh"})
	p, err := planConfig(Options{Config: t.TempDir() + "/config.yaml", Profile: config.DefaultProfile}, presets, nil)
	if err != nil || strings.Join(p.to.HTTPProxy.AllowPrivate, " ") != "127.0.0.1:22" {
		t.Errorf("got %v, %+v", err, p)
	}
}

func TestRoutesThatAreOffStayOff(t *testing.T) {
	o := Options{Config: t.TempDir() + "/config.yaml", Profile: config.DefaultProfile}
	furnish(t)
	for _, text := range []string{"http_proxy: {enabled: false}", "http_proxy: {routes: [{host: a.test}]}"} {
		if err := os.WriteFile(o.Config, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		presets, _ := findPresets([]string{"gh", "kubectl"})
		if p, err := planConfig(o, presets[:1], nil); err != nil || p.to.OwnRoutes() != nil {
			t.Errorf("%s: got %v", text, err)
		}
		if _, err := planConfig(o, presets, nil); err == nil || !strings.Contains(err.Error(), "set http_proxy.enabled") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
