package http

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"clawagent/agent/config"
	"clawagent/agent/door/http/protocol"
	"clawagent/agent/door/http/signin"
	"clawagent/agent/policy/rule"
)

func TestACompressedPushIsRead(t *testing.T) {
	var body bytes.Buffer
	packer := gzip.NewWriter(&body)
	_, _ = io.WriteString(packer, "0066"+noID+" "+newID+" refs/heads/main\x000000")
	_ = packer.Close()
	reading, err := protocols["git"](&protocol.Request{
		Path: "/a/b/git-receive-pack", Header: http.Header{"Content-Encoding": {"gzip"}}, Body: &body,
	})
	if err != nil || reading.Ops[0].String() != "push a/b:refs/heads/main" {
		t.Errorf("got %v, %v", reading.Ops, err)
	}
}

func TestAnUploadGoesOnWhereTheRegistrySays(t *testing.T) {
	for _, next := range []string{"/v2/a/b/blobs/upload/ID", "/artifacts-uploads/namespaces/a/repositories/b/uploads/ID"} {
		notes := new(protocol.Notes)
		read := func(method, path string) protocol.Reading {
			reading, _ := protocols["oci"](&protocol.Request{Methods: []string{method}, Host: "a.test", Path: path, Notes: notes})
			return reading
		}
		for host, want := range map[string]string{"https://other.test": "", "": "push a/b", "https://a.test": "push a/b"} {
			*notes = protocol.Notes{}
			reply := &http.Response{StatusCode: http.StatusAccepted, Header: http.Header{"Location": {host + next + "?state=1"}}}
			read("POST", "/v2/a/b/blobs/uploads/").Replied(reply)
			if got := strings.Join(rule.OpStrings(read("PATCH", next).Ops), ""); got != want {
				t.Errorf("%s%s: got %q", host, next, got)
			}
		}
	}
}

func TestSourceCodeIsNoMintedToken(t *testing.T) {
	for text, mints := range map[string]bool{
		`url = f"{base}?a=b&refresh_token={token}"` + "\n": false, "a=b&refresh_token={token}": false,
		"scope=a&refresh_token=r1.x-y": true, "<a><access_token>t</access_token></a>": true,
	} {
		send := signin.GuardingTokens(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(text))}, nil
		}, signin.Parts{Path: "/a/b/raw/src/oauth/client.py"}, func(string) bool { return false })
		reply, err := send(&http.Request{Header: http.Header{}})
		if err == nil {
			_ = reply.Body.Close()
		}
		if (err != nil) != mints {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestOnlyTheRouteImpersonates(t *testing.T) {
	h := http.Header{"Impersonate-User": {"admin"}, "Impersonate-Uid": {"0"}}
	impersonate([]*config.Route{{SignIn: config.SignIn{Impersonate: &config.Impersonation{User: "viewer"}}}}, h)
	if h.Get("Impersonate-User") != "viewer" || h.Get("Impersonate-Uid") != "" {
		t.Errorf("got %v", h)
	}
}
