// Package mcp judges the Model Context Protocol over HTTP.
package mcp

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/door/http/protocol"
	"clawagent/agent/door/mcp"
	"clawagent/agent/policy/rule"
)

// Read implements protocol.Reader.
func Read(r *protocol.Request) (protocol.Reading, error) {
	reaches := func(route *config.Route) bool { return route.MCP != nil && r.Reaches(route.MCP.Path) }
	if !slices.ContainsFunc(r.Routes, reaches) {
		return protocol.Reading{}, nil
	}
	if r.Header["Upgrade"] != nil {
		return protocol.Reading{}, errors.New("MCP rules do not see inside a WebSocket; use the Streamable HTTP transport")
	}
	filter := func(header http.Header, body io.Reader) io.Reader {
		return hideTools(header, body, func(op rule.Op) bool { return r.Judge(op) == rule.Deny })
	}
	if r.Length == 0 {
		// A stream that is opened or resumed may carry the answer to any request.
		if strings.Contains(r.Header.Get("Accept"), eventStream) {
			return protocol.Reading{Filter: filter}, nil
		}
		return protocol.Reading{}, nil
	}
	request, code, err := parse(r)
	reading := protocol.Reading{Ops: request.Ops, Whole: true}
	if request.ListsTools() {
		reading.Filter = filter
	}
	reading.Refusal = func(status int, message string) protocol.Reply {
		// A client reads the body only after a success.
		if status == http.StatusForbidden && request.Awaits() && !answersOnStream(r.Query) {
			status = http.StatusOK
		}
		return protocol.Reply{Status: status, ContentType: "application/json", Body: request.Refusal(code, message)}
	}
	return reading, err
}

// parse also returns the code that a refusal of the request has.
func parse(r *protocol.Request) (request *mcp.Request, code int, err error) {
	body, err := r.ReadAll(mcp.MaxMessage)
	if err != nil {
		return new(mcp.Request), mcp.CodeInvalid, err
	}
	if request, err = mcp.Parse(body); err != nil {
		return request, mcp.CodeInvalid, err
	}
	if media, err := r.MediaType(); err != nil || media != "application/json" {
		return request, mcp.CodeInvalid, errors.New("an MCP message must be application/json in UTF-8; send that Content-Type")
	}
	for _, m := range request.Messages {
		if err := errors.Join(agrees(r.Header, "Mcp-Method", m.Method), agrees(r.Header, "Mcp-Name", m.Name)); err != nil {
			return request, mcp.CodeMismatch, err
		}
	}
	return request, mcp.CodeRefused, nil
}

// agrees checks a header that a gateway may go by in place of the body.
func agrees(h http.Header, name, inBody string) error {
	if inBody == "" && name == "Mcp-Name" {
		return nil // it names what no rule is about, such as a task
	}
	for _, value := range h[name] {
		if encoded, ok := strings.CutPrefix(value, "=?base64?"); ok {
			decoded, _ := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "?="))
			value = string(decoded)
		}
		if value != inBody {
			return fmt.Errorf("the header %s says %.80q, but the body says %.80q; make them agree", name, value, inBody)
		}
	}
	return nil
}

// answersOnStream reports whether a message is of the first HTTP transport, whose
// client takes any success to mean that the answer will come on its event stream.
func answersOnStream(query string) bool {
	values, _ := url.ParseQuery(query)
	return values.Has("sessionId") || values.Has("session_id")
}
