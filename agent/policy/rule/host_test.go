package rule

import (
	"slices"
	"strings"
	"testing"
)

// The patterns and endpoints are few enough to try every pair on every endpoint.
func TestIntersectHostsMatchesJustWhatBothDo(t *testing.T) {
	names := strings.Fields("lib.test a.lib.test b.a.lib.test c.b.a.lib.test alib.test 10.0.0.1 [::1]")
	patterns := []string{"*", "*:22"}
	var endpoints []Endpoint
	for _, name := range names {
		for _, form := range []string{"#", "#:22", "#:443", "*.#", "*.#:22", "**.#", "**.#:443"} {
			patterns = append(patterns, strings.Replace(form, "#", name, 1))
		}
		for _, port := range []int{22, 443} {
			e, _ := ParseEndpoint(name, port)
			endpoints = append(endpoints, e)
		}
	}
	for _, a := range patterns {
		for _, b := range patterns {
			both := IntersectHosts([]string{a}, []string{b})
			for _, e := range endpoints {
				want := ParseHosts([]string{a}).Match(e) && ParseHosts([]string{b}).Match(e)
				if ParseHosts(both).Match(e) != want {
					t.Errorf("%s and %s give %q, which is wrong for %v", a, b, both, e)
				}
			}
		}
	}
}

func TestHostPatterns(t *testing.T) {
	for pattern, want := range map[string]string{
		"*":           "lib.test a.lib.test b.a.lib.test alib.test",
		"LIB.test.":   "lib.test",
		"*.lib.test":  "a.lib.test",
		"**.lib.test": "a.lib.test b.a.lib.test",
		"lib.test:22": "",
	} {
		got := slices.DeleteFunc(strings.Fields("lib.test a.lib.test b.a.lib.test alib.test"), func(host string) bool {
			return !ParseHosts([]string{pattern}).Match(Endpoint{host, 443})
		})
		if strings.Join(got, " ") != want {
			t.Errorf("%s matches %q", pattern, got)
		}
	}
}

func TestIntersectFolders(t *testing.T) {
	got := IntersectFolders([]string{"/a", "/b/c", "/d"}, []string{"/a/x", "/a/y", "/b", "/dd"})
	if want := []string{"/a/x", "/a/y", "/b/c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
