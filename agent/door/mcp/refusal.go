package mcp

import (
	"bytes"
	"encoding/json"

	"clawagent/internal/strictjson"
)

// Codes of JSON-RPC errors.
const (
	CodeInvalid  = -32600
	CodeMismatch = -32020 // a header says something else than the body
	CodeRefused  = -32000
)

type response struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  *toolResult     `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type toolResult struct {
	Type    string    `json:"resultType,omitempty"`
	Content []content `json:"content"`
	IsError bool      `json:"isError"`
}

type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// Guess finds the id of a message that is refused unread, so that its client need not wait for a timeout.
// The data may be only the message's start.
func Guess(data []byte) *Request {
	from := json.NewDecoder(bytes.NewReader(data))
	if token, _ := from.Token(); token != json.Delim('{') {
		return new(Request)
	}
	var id json.RawMessage
	hasMethod := false
	for from.More() {
		key, _ := from.Token()
		var value json.RawMessage
		if from.Decode(&value) != nil {
			break
		}
		hasMethod = hasMethod || key == "method"
		if key == "id" {
			id = value
		}
	}
	if !hasMethod {
		return new(Request)
	}
	return &Request{Messages: []Message{{id: strictjson.Value(id)}}}
}

// Awaits reports whether the client expects an answer.
func (r *Request) Awaits() bool {
	for _, m := range r.Messages {
		if !m.id.Absent() {
			return true
		}
	}
	return false
}

// Refusal returns the answer to a request that is not passed on, as one line. A refused
// tool call gets a result and not an error, since that is what hosts show to the model.
func (r *Request) Refusal(code int, message string) []byte {
	var responses []response
	for _, m := range r.Messages {
		if m.id.Absent() {
			continue
		}
		answer := response{Version: "2.0", ID: json.RawMessage(m.id)}
		if m.Method == callTool && code == CodeRefused {
			answer.Result = &toolResult{Content: []content{{"text", message}}, IsError: true}
			if m.typed {
				answer.Result.Type = "complete"
			}
		} else {
			answer.Error = &rpcError{code, message}
		}
		responses = append(responses, answer)
	}
	var text []byte
	switch {
	case responses == nil:
		text, _ = json.Marshal(response{Version: "2.0", Error: &rpcError{code, message}})
	case r.batch:
		text, _ = json.Marshal(responses)
	default:
		text, _ = json.Marshal(responses[0])
	}
	return append(text, '\n')
}
