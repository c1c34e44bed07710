package config

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"clawagent/agent/policy/rule"
)

func routeWith(t testing.TB, rules string) *Route {
	t.Helper()
	c, err := Parse("c.yaml", []byte("http_proxy: {enabled: true, routes: [{host: API.test., "+rules+"}]}"))
	if err != nil {
		t.Fatal(err)
	}
	return c.HTTPProxy.Route(rule.Endpoint{Host: "api.test", Port: rule.HTTPSPort})
}

func TestRouteRules(t *testing.T) {
	for rules, cases := range map[string]map[rule.Effect][]string{
		`deny: ['delete /repos/*', '/admin/**', '/keys', '/p/*/wipe']`: {
			rule.Deny: {
				"DELETE /repos/a", "dElEtE /repos/a/", "DELETE /repos/a%2Fb", "GET /admin/", "GET /admin/a%0Ab", "GET /admin/%ff", "GET /admin/../x",
				"GET /Keys", "GET //keys", "GET /keys/", "GET /keys//", "GET /./keys", "GET /keys/.", "GET /../keys", "GET /x//../keys", "GET /x/%2E%2e/keys", "GET /x%2f..%2fkeys",
				"GET /%6beys", "GET /%256beys", "GET /keys;v=1", "GET /x/..;/keys", `GET /x\..\keys`, "GET /keys%00.png", "GET /a%2Fb/../keys", "GET /p/group%2Fname/wipe",
			},
			rule.Allow: {"GET /repos/a", "DELETE /repos/", "DELETE /repos/a/b", "GET /admin", "GET /keys2", "GET /x/keys", "GET /100%"},
		},
		`allow: ['GET /public/**', 'POST /p/a%2Fb'], deny: [/public/no], ask: [/public/maybe, /elsewhere]`: {
			rule.Allow: {"GET /public/", "get /public//a/./b", "GET /x/../public/a", "GET /public/@scope%2fname", "GET /public/a;b", "POST /p/a%2fb"},
			rule.Ask:   {"GET /public/maybe"},
			rule.Deny: {
				"HEAD /public/a", "GET /public/no", "GET /elsewhere", "GET /public/../x", "GET /public/%2e%2e/x", "GET /public/..%2fx", "GET /public/..;/x",
				"GET /public/%252e%252e/x", `GET /public/..\x`, "GET /x/a%2F..%2F..%2Fpublic/b", "GET /public//../x",
			},
		},
	} {
		route := routeWith(t, rules)
		for want, requests := range cases {
			for _, request := range requests {
				method, path, _ := strings.Cut(request, " ")
				if got := route.JudgePath(method, path, nil); got.Effect != want {
					t.Errorf("%s: %s got %v, want %v", rules, request, got, want)
				}
			}
		}
	}
}

func TestBadProxyConfig(t *testing.T) {
	const credentials = "credentials: {free: {source: 'file:/a'}, bound: {source: 'file:/b', hosts: ['*.api.test']}}\n"
	route := func(text string) string { return credentials + "http_proxy: {enabled: true, routes: [" + text + "]}" }
	for text, want := range map[string]string{
		route(`{host: 'https://api.test'}`):                                     "routes.0.host",
		route(`{host: '*'}`):                                                    "name the hosts",
		route(`{host: a.test, deny: ['DELTE /a']}`):                             "not a method",
		route(`{host: a.test, deny: [DELETE]}`):                                 "would match no path",
		route(`{host: a.test, denny: [/a]}`):                                    `did you mean "deny"`,
		route(`{host: a.test, inject: {header: 'a b', value: x}}`):              "not a header's name",
		route(`{host: a.test, inject: {header: A, value: "a\nb"}}`):             "one line",
		route(`{host: a.test, inject: {header: A, value: '{{fre}}'}}`):          `did you mean "free"`,
		route(`{host: a.test, inject: {header: A, value: '{{bound}}'}}`):        "may not be sent to a.test",
		route(`{host: '**.api.test', inject: {header: A, value: '{{bound}}'}}`): "may not be sent",
		credentials + "profiles: {p: {env: {KEY: free}}}":                       "must be bound to hosts",
		credentials + "profiles: {p: {env: {HTTPS_PROXY: bound}}}":              "cannot hold a placeholder",
		"profiles: {p: {egress: ['a*.test']}}":                                  "egress.0",
		"credentials: {c: {source: 'file:/a', hosts: []}}":                      "is empty",
		"http_proxy: {connect_to: {a.test: 'b:c'}}":                             "not a host and port",
		"http_proxy: {allow_private: ['*']}":                                    "name the hosts",
		"http_proxy: {upstream_proxy: 'socks5://me:hush@p.test'}":               "not a proxy's URL",
		"http_proxy: {ca: {key_file: ../key}}":                                  "no /",
	} {
		if _, err := Parse("c.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
	c, err := Parse("c.yaml", []byte("http_proxy: {listen: '127.0.0.1:8080', require_auth: true, routes: [{host: a.test, deny: [bad]}]}"))
	if err != nil || len(c.Notes) != 2 || len(c.Warnings) != 1 || slices.Contains(c.Profiles[DefaultProfile].Routes, "a.test") {
		t.Errorf("a block that is off gave %+v and %v", c, err)
	}
}

func FuzzEndpoint(f *testing.F) {
	for _, text := range []string{"2130706433", "0x7f.1", "0177.0.0.1", "127.1", "1.0X7F", "[fe80::1%eth0]", "::1", "[::1", "a..b", "a:0", "a:65536", "me@a", "a/b", "\u212Aey.test", ""} {
		if e, err := rule.ParseEndpoint(text, 443); err == nil {
			f.Errorf("%q was read as %v", text, e)
		}
		f.Add(text)
	}
	for text, want := range map[string]string{"A.Test.": "a.test:443", "a_b:08": "a_b:8", "[::FFFF:7f00:1]": "127.0.0.1:443", "[0::1]:1": "[::1]:1"} {
		if e, err := rule.ParseEndpoint(text, 443); err != nil || e.String() != want {
			f.Errorf("%q was read as %v, %v", text, e, err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if e, err := rule.ParseEndpoint(text, 443); err == nil {
			if again, err := rule.ParseEndpoint(e.Authority(443), 443); err != nil || again != e || !rule.ParseHosts([]string{text}).Match(e) {
				t.Errorf("%q is %v, and then %v, %v", text, e, again, err)
			}
		}
	})
}

// The rules must see a path as Go's own libraries would clean it, among the other readings.
func FuzzRequestRule(f *testing.F) {
	for _, seed := range []string{"/a/../b", "//%2e%2e/a;b/", "/%", `/a\%00`, "/a/**"} {
		f.Add("GET "+seed, seed)
	}
	f.Fuzz(func(t *testing.T, text, sent string) {
		if r, err := rule.ParsePathRule(text); err == nil {
			r.Matches("GET", sent)
		}
		_, all := rule.PathReadings("/" + sent)
		if decoded, err := url.PathUnescape("/" + sent); err == nil && !slices.Contains(all, strings.TrimSuffix(path.Clean(decoded), "/")) {
			t.Errorf("/%s is read as %q", sent, all)
		}
	})
}
