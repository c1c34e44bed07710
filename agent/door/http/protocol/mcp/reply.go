package mcp

import (
	"bufio"
	"bytes"
	"io"
	"mime"
	"net/http"

	"clawagent/agent/door/mcp"
	"clawagent/agent/policy/rule"
)

const eventStream = "text/event-stream"

// hideTools takes the tools that are denied out of a reply.
func hideTools(header http.Header, body io.Reader, denied func(rule.Op) bool) io.Reader {
	media, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	switch media {
	case eventStream:
		return &events{from: bufio.NewReader(body), denied: denied}
	case "application/json":
		whole, err := io.ReadAll(io.LimitReader(body, mcp.MaxList))
		if changed := mcp.HideTools(whole, denied); changed != nil && err == nil {
			return bytes.NewReader(changed)
		}
		return io.MultiReader(bytes.NewReader(whole), body)
	}
	return body
}

// events relays server-sent events, each as soon as it is whole.
type events struct {
	from   *bufio.Reader
	denied func(rule.Op) bool
	ready  []byte
	err    error
}

func (e *events) Read(p []byte) (int, error) {
	for len(e.ready) == 0 {
		if e.err != nil {
			return 0, e.err
		}
		e.ready, e.err = e.next()
	}
	n := copy(p, e.ready)
	e.ready = e.ready[n:]
	return n, nil
}

// next returns an event, or a line that comes before an event's data.
func (e *events) next() ([]byte, error) {
	var raw, data, others []byte
	for {
		line, err := mcp.ReadLine(e.from, mcp.MaxList-len(raw))
		raw = append(raw, line...)
		if err == mcp.ErrTooLong {
			return raw, nil
		}
		if err != nil {
			return raw, err
		}
		value, isData := bytes.CutPrefix(line, []byte("data:"))
		switch {
		case isData:
			data = append(data, value...)
		case data == nil:
			return raw, nil
		case len(bytes.TrimRight(line, "\r\n")) > 0:
			others = append(others, line...)
		default:
			if changed := mcp.HideTools(data, e.denied); changed != nil {
				raw = bytes.Join([][]byte{others, []byte("data: "), changed, []byte("\n\n")}, nil)
			}
			return raw, nil
		}
	}
}
