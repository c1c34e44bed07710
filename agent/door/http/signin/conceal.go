package signin

import (
	"bytes"
	"io"
	"net/http"

	"clawagent/internal/redact"
)

// conceal covers a value that is good for one request alone, in that request's reply.
// Closing the reply calls done.
func conceal(reply *http.Response, value string, done func()) {
	set := redact.New(value)
	for _, values := range reply.Header {
		for i := range values {
			values[i] = set.Text(values[i])
		}
	}
	if reply.StatusCode == http.StatusSwitchingProtocols {
		done()
		return
	}
	c := &concealed{from: reply.Body, done: done}
	c.cover = set.FixedWriter(&c.ready)
	reply.Body = c
}

type concealed struct {
	from  io.ReadCloser
	cover *redact.FixedWriter
	ready bytes.Buffer
	err   error
	done  func()
}

func (c *concealed) Read(p []byte) (int, error) {
	for c.ready.Len() == 0 && c.err == nil && len(p) > 0 {
		var n int
		n, c.err = c.from.Read(p)
		_, _ = c.cover.Write(p[:n])
		if c.err == io.EOF {
			_ = c.cover.Flush()
		}
	}
	if c.ready.Len() == 0 {
		return 0, c.err
	}
	return c.ready.Read(p)
}

func (c *concealed) Close() error {
	defer c.done()
	return c.from.Close()
}
