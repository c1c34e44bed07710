package http

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"clawagent/agent/config"
	"clawagent/agent/door/http/protocol"
	"clawagent/agent/policy/rule"
)

const (
	oldID = "1111111111111111111111111111111111111111"
	newID = "2222222222222222222222222222222222222222"
	noID  = "0000000000000000000000000000000000000000"

	refused = "(refused)"
)

// readings has what each protocol's reader must find in a request, which is written "METHOD PATH?QUERY".
var readings = []struct{ protocol, request, body, want string }{
	{"graphql", "POST /graphql", `{"query": "{ a: viewer { id } }"}`, "query viewer"},
	{"graphql", "POST /graphql", `{"query": "mutation { ...F } fragment F on Mutation { ... { x: merge } }"}`, "mutation merge"},
	{"graphql", "POST /graphql", `[{"query": "{ a }"}, {"query": "mutation { b }"}]`, "query a; mutation b"},
	{"graphql", "GET /graphql?query=mutation%7Bb%7D", "", "mutation b"},
	{"graphql", "POST /GraphQL/", `{"query": "mutation { b }"}`, "mutation b"},
	{"graphql", "POST /graphql", `{"query": "{ a }", "query": "mutation { b }"}`, refused},
	{"graphql", "POST /graphql", `{"query": "{ a }", "Query": "mutation { b }"}`, refused},
	{"graphql", "POST /graphql?query=%7Ba%7D", `{"query": "mutation { b }"}`, refused},
	{"graphql", "POST /graphql", `{"query": "` + strings.Repeat("{a", 200_000) + `"}`, refused},

	{"mcp", "POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "s\u0065nd"}}`, "call send"},
	{"mcp", "POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": {"uri": "file:///a"}}`, "read file:///a"},
	{"mcp", "POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "prompts/get", "params": {"name": "p"}}`, "prompt p"},
	{"mcp", "POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`, ""},
	{"mcp", "POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "ping", "METHOD": "tools/call"}`, refused},

	{"git", "GET /a/b.git/info/refs?service=git-upload-pack", "", "fetch a/b"},
	{"git", "POST /a/b/git-receive-pack", "0066" + oldID + " " + noID + " refs/heads/main\x000000", "delete a/b:refs/heads/main"},
	{"git", "POST /a/b/git-receive-pack", "0066" + oldID + " " + newID + " refs/heads/main\x000000PACK", "force-push a/b:refs/heads/main"},
	{"git", "POST /a/b/git-receive-pack", "0066" + noID + " " + newID + " refs/heads/main\x000000", "push a/b:refs/heads/main"},
	{"git", "POST /a/b/git-receive-pack", "0066" + oldID, refused},

	{"kubernetes", "GET /api/v1/namespaces/dev/pods?watch=1", "", "watch dev/pods"},
	{"kubernetes", "GET /api/v1/namespaces/dev/pods/a/exec", "", "create dev/pods/exec"},
	{"kubernetes", "DELETE /apis/apps/v1/namespaces/dev/deployments", "", "deletecollection dev/deployments"},
	{"kubernetes", "GET /api/v1/secrets", "", "list -/secrets"},
	{"kubernetes", "GET /apis/apps/v1", "", ""},
	{"kubernetes", "GET /api/v1/namespaces/dev/pods/../secrets", "", refused},

	{"aws", "POST /bucket?delete", "", "s3 POST; s3 DELETE"},
	{"oci", "GET /v2/team/app/manifests/1", "", "pull team/app"},
	{"oci", "POST /v2/team/app/blobs/uploads/?mount=x&from=other/app", "", "push team/app; pull other/app"},
}

func readAs(t testing.TB, name, request string, body []byte) (protocol.Reading, error) {
	c, err := config.Parse("config.yaml", []byte(`http_proxy: {enabled: true, routes: [{host: a.test, `+name+`: {otherwise: ask}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	method, target, _ := strings.Cut(request, " ")
	path, query, _ := strings.Cut(target, "?")
	return protocols[name](&protocol.Request{
		Methods: []string{method},
		Host:    "a.test",
		Path:    path,
		Query:   query,
		Header:  http.Header{"Content-Type": {"application/json"}},
		Length:  int64(len(body)),
		Body:    bytes.NewReader(body),
		Routes:  []*config.Route{&c.HTTPProxy.Routes[len(c.HTTPProxy.Routes)-1]},
		Notes:   new(protocol.Notes),
		Judge:   func(...rule.Op) rule.Effect { return rule.Allow },
		Post:    func(string, string, []byte, func(*http.Response) error) error { return errors.New("no server") },
	})
}

func TestWhatEachProtocolReads(t *testing.T) {
	for _, c := range readings {
		reading, err := readAs(t, c.protocol, c.request, []byte(c.body))
		got := strings.Join(rule.OpStrings(reading.Ops), "; ")
		if err != nil {
			got = refused
		}
		if got != c.want {
			t.Errorf("%s %.100s: got %q (%v), want %q", c.request, c.body, got, err, c.want)
		}
	}
}

// FuzzProtocols checks that any request is read the same twice, and that its refusal and its reply's filter hold.
func FuzzProtocols(f *testing.F) {
	for _, c := range readings {
		f.Add(c.protocol, c.request, []byte(c.body[:min(len(c.body), 300)]))
	}
	f.Fuzz(func(t *testing.T, name, request string, body []byte) {
		if method, target, _ := strings.Cut(request, " "); protocols[name] == nil || method == "" || !strings.HasPrefix(target, "/") {
			t.Skip()
		}
		first, err := readAs(t, name, request, body)
		second, again := readAs(t, name, request, body)
		if (err == nil) != (again == nil) || err == nil && len(first.Ops) != len(second.Ops) {
			t.Errorf("read as %v (%v), and then as %v (%v)", first.Ops, err, second.Ops, again)
		}
		if first.Refusal != nil && first.Refusal(http.StatusForbidden, "no").Status == 0 {
			t.Error("its refusal has no status")
		}
		for _, media := range []string{"application/json", "text/event-stream"} {
			if first.Filter != nil {
				_, _ = io.Copy(io.Discard, first.Filter(http.Header{"Content-Type": {media}}, bytes.NewReader(body)))
			}
		}
	})
}
