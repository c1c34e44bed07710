// Package mcp reads and answers messages of the Model Context Protocol, for the doors that carry them.
package mcp

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"clawagent/agent/policy/rule"
	"clawagent/internal/strictjson"
)

// MaxMessage bounds what a client sends at once. The official SDK's servers take no more.
const MaxMessage = 4 << 20

// A Request is what a client sends at once: one message, or in early versions a batch.
type Request struct {
	Messages []Message
	Ops      []rule.Op
	batch    bool
}

// A Message is a request, a notification, or the answer to a request of the server's.
type Message struct {
	Method  string // empty in an answer
	Name    string // of the tool or prompt, or the resource's URI
	id      strictjson.Value
	cancels strictjson.Value // the id of an earlier request
	typed   bool             // it is of the generation whose results have a resultType
}

const (
	callTool  = "tools/call"
	listTools = "tools/list"
	// versionKey is in the _meta of each request since 2026-07-28.
	versionKey = "io.modelcontextprotocol/protocolVersion"
)

// passing are the methods that do nothing to judge, beside notifications.
var passing = []string{
	"initialize", "server/discover", "ping", "logging/setLevel",
	listTools, "prompts/list", "resources/list", "resources/templates/list", "resources/unsubscribe",
	"tasks/get", "tasks/list", "tasks/result", "tasks/update", "tasks/cancel",
}

// judged has, for each other method, what finds the operations in its parameters.
var judged = map[string]func(m *Message, params strictjson.Object) ([]rule.Op, error){
	callTool:               func(m *Message, p strictjson.Object) ([]rule.Op, error) { return m.named("call", p) },
	"prompts/get":          func(m *Message, p strictjson.Object) ([]rule.Op, error) { return m.named("prompt", p) },
	"resources/read":       (*Message).resource,
	"resources/subscribe":  (*Message).resource,
	"subscriptions/listen": (*Message).subscriptions,
	"completion/complete":  (*Message).completion,
}

// Parse reads a client's message. With an error, it still returns as much as a refusal can use.
func Parse(data []byte) (*Request, error) {
	r := new(Request)
	err := r.parse(data)
	if err == nil {
		return r, nil
	}
	if !r.batch {
		r = Guess(data)
	}
	return r, fmt.Errorf("this MCP message cannot be judged: %w", err)
}

func (r *Request) parse(data []byte) error {
	value, err := strictjson.Parse(data)
	if err != nil {
		return err
	}
	r.batch = value.IsArray()
	elements, err := value.Batch()
	for _, element := range elements {
		var m Message
		ops, problem := m.parse(element)
		r.Messages = append(r.Messages, m)
		r.Ops = append(r.Ops, ops...)
		if err == nil {
			err = problem
		}
	}
	return err
}

func (m *Message) parse(value strictjson.Value) ([]rule.Op, error) {
	members, err := value.Object("jsonrpc", "id", "method", "params", "result", "error")
	if err != nil {
		return nil, err
	}
	if members["method"] == nil && (members["result"] != nil || members["error"] != nil) {
		return nil, nil
	}
	m.id = members["id"]
	if m.Method, err = name(members, "method"); err != nil {
		return nil, err
	}
	if m.Method == "notifications/cancelled" {
		params, _ := members["params"].Object()
		m.cancels = params["requestId"]
	}
	if slices.Contains(passing, m.Method) || strings.HasPrefix(m.Method, "notifications/") {
		return nil, nil
	}
	find := judged[m.Method]
	if find == nil {
		return m.unknown(members["params"])
	}
	params, err := members["params"].Object("name", "uri", "arguments", "ref", "notifications", "_meta")
	if err != nil {
		return nil, err
	}
	meta, err := params["_meta"].Object()
	if err != nil {
		return nil, err
	}
	m.typed = meta[versionKey] != nil
	return find(m, params)
}

// unknown judges a method of some extension by its name.
func (m *Message) unknown(params strictjson.Value) ([]rule.Op, error) {
	for method := range judged {
		if strings.EqualFold(method, m.Method) {
			return nil, fmt.Errorf("some servers take its method for %s; write that", method)
		}
	}
	return []rule.Op{{Verb: "method", Object: m.Method, Detail: detail(params)}}, nil
}

// name returns a member that no server could trim into another name.
func name(members strictjson.Object, key string) (string, error) {
	const most = 8 << 10
	text, _ := members[key].Text()
	if text == "" || len(text) > most || text != strings.TrimSpace(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return "", fmt.Errorf("its %s must be a text of up to 8 KiB, with no control character or outer space", key)
	}
	return text, nil
}

func detail(arguments strictjson.Value) string {
	if arguments.Absent() {
		return ""
	}
	return " " + arguments.Compact()
}

func (m *Message) named(verb string, params strictjson.Object) (_ []rule.Op, err error) {
	if m.Name, err = name(params, "name"); err != nil {
		return nil, err
	}
	return []rule.Op{{Verb: verb, Object: m.Name, Detail: detail(params["arguments"])}}, nil
}

func (m *Message) resource(params strictjson.Object) (_ []rule.Op, err error) {
	if m.Name, err = name(params, "uri"); err != nil {
		return nil, err
	}
	return reads(m.Name), nil
}

// reads returns the reading of a URI, and of each other one that a server may resolve it to.
func reads(uri string) []rule.Op {
	uris := []string{uri}
	bare := uri
	if end := strings.IndexAny(uri, "?#"); end >= 0 {
		bare = uri[:end]
	}
	scheme, rest, _ := strings.Cut(bare, ":")
	origin := scheme + ":"
	if rest, ok := strings.CutPrefix(rest, "//"); ok {
		host, _, _ := strings.Cut(rest, "/")
		origin += "//" + host
	}
	if path, ok := strings.CutPrefix(bare, origin+"/"); ok {
		// A file has one name here, however the URI spells the local host.
		if strings.EqualFold(scheme, "file") && (origin == scheme+":" || strings.HasSuffix(origin, "//localhost")) {
			origin = "file://"
		}
		paths, _ := rule.PathReadings("/" + path)
		for _, path := range paths {
			uris = append(uris, origin+path)
		}
	}
	var ops []rule.Op
	for i, object := range uris {
		if !slices.Contains(uris[:i], object) {
			ops = append(ops, rule.Op{Verb: "read", Object: object})
		}
	}
	return ops
}

func (*Message) subscriptions(params strictjson.Object) (ops []rule.Op, _ error) {
	const key = "resourceSubscriptions"
	wanted, err := params["notifications"].Object(key)
	if err != nil {
		return nil, err
	}
	for element := range wanted[key].Elements {
		uri, err := name(strictjson.Object{"uri": element}, "uri")
		if err != nil {
			return nil, err
		}
		ops = append(ops, reads(uri)...)
		if len(ops) > 1000 {
			return nil, errors.New("it subscribes to more than 1000 resources; ask for fewer")
		}
	}
	return ops, nil
}

// completion counts as the use of what it completes, whose values it gives away.
func (*Message) completion(params strictjson.Object) ([]rule.Op, error) {
	ref, err := params["ref"].Object("type", "name", "uri")
	if err != nil {
		return nil, err
	}
	var target Message
	if kind, _ := ref["type"].Text(); kind == "ref/prompt" {
		return target.named("prompt", ref)
	}
	return target.resource(ref)
}

// ListsTools reports whether the answer will hold a list of tools.
func (r *Request) ListsTools() bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool { return m.Method == listTools })
}

// Cancels reports whether the client no longer wants an earlier request.
func (r *Request) Cancels(earlier *Request) bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool {
		return !m.cancels.Absent() &&
			slices.ContainsFunc(earlier.Messages, func(e Message) bool { return slices.Equal(e.id, m.cancels) })
	})
}

// ErrTooLong comes with the start of a line that has passed its limit.
var ErrTooLong = errors.New("the line is too long")

// ReadLine returns the next line, with its end.
func ReadLine(from *bufio.Reader, limit int) (line []byte, err error) {
	for {
		part, err := from.ReadSlice('\n')
		line = append(line, part...)
		if err != bufio.ErrBufferFull {
			return line, err
		}
		if len(line) > limit {
			return line, ErrTooLong
		}
	}
}
