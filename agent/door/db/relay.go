package db

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"clawagent/agent/policy"
	"clawagent/internal/redact"
)

// A Relay carries messages between a client and a server that have both logged in.
type Relay interface {
	// Request passes on one of the client's messages, and Reply one of the server's.
	Request(to *bufio.Writer) error
	Reply(from *bufio.Reader, scrubbed *redact.FixedWriter) error
	// Farewell tells the client why its connection ends.
	Farewell(reason string)
	// Cancel stops whatever the server is still doing for the connection.
	Cancel(ctx context.Context)
}

// A Checker is what a Relay needs of its Conn, beside the client's bytes.
type Checker interface {
	Context() context.Context
	ReadWhole(size int) ([]byte, error)
	Check(Statement) (standIn string)
	Shorten(text string) string
	Explain(serverError []byte) (reason string, ours bool)
}

// A Client is a Conn as a Relay sees it.
type Client struct {
	Checker
	FromClient *bufio.Reader
	ToClient   *bufio.Writer
}

// Client returns the connection for a Relay.
func (c *Conn) Client() Client { return Client{c, c.FromClient, c.ToClient} }

// Relay runs until the server hangs up or the connection is cut, and closes the server's connection.
// Nothing goes on running there: a query must not outlive the session that could be revoked.
func (c *Conn) Relay(server net.Conn, relay Relay) {
	_ = server.SetDeadline(time.Time{})
	defer context.AfterFunc(c.ctx, func() { _ = server.Close() })()
	toServer := bufio.NewWriterSize(server, bufferSize)
	fromServer := bufio.NewReaderSize(&flushFirst{server, c.ToClient}, bufferSize)
	_ = c.ToClient.Flush()
	c.source.flush = toServer

	requests := make(chan error, 1)
	go func() {
		err := c.relayRequests(relay, toServer)
		requests <- err
		_ = toServer.Flush()
		// A client may send its last statement and go. The server then finishes, and hangs up.
		if half, ok := server.(interface{ CloseWrite() error }); ok && errors.Is(err, io.EOF) {
			_ = half.CloseWrite()
		} else {
			_ = server.Close()
		}
	}()
	scrubbed := c.secrets.FixedWriter(c.ToClient)
	var err error
	for err == nil {
		err = relay.Reply(fromServer, scrubbed)
	}
	_ = server.Close()
	if !errors.Is(err, io.EOF) {
		ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
		relay.Cancel(ctx)
		cancel()
	}
	_ = c.ToClient.Flush()
	_ = c.client.SetReadDeadline(time.Now())
	c.stopAsking()
	if refusal, ok := errors.AsType[*policy.Refusal](<-requests); ok {
		relay.Farewell("clawagent: " + refusal.Error())
		c.linger()
	}
}

// relayRequests passes on the client's messages until that fails. After a panic the connection is cut.
func (c *Conn) relayRequests(relay Relay, toServer *bufio.Writer) (err error) {
	defer c.listener.door.Policy.Recover(c.Session())
	for err == nil {
		err = relay.Request(toServer)
		c.Unreserve()
	}
	return err
}

// linger lets a client finish sending, since many read no reply before that, and a reset would lose it.
func (c *Conn) linger() {
	_ = c.ToClient.Flush()
	_ = c.client.SetReadDeadline(time.Now().Add(5 * time.Second))
	_ = c.client.CloseWrite()
	_, _ = io.Copy(io.Discard, c.client)
}

// flushFirst sends what is ready before it waits for more, so a pipeline shares its writes and nothing is held up.
type flushFirst struct {
	from  io.Reader
	flush *bufio.Writer
}

func (f *flushFirst) Read(p []byte) (int, error) {
	if err := f.flush.Flush(); err != nil {
		return 0, err
	}
	return f.from.Read(p)
}

// Copy passes on size bytes through the reader's own buffer.
func Copy(to io.Writer, from *bufio.Reader, size int) error {
	for size > 0 {
		if _, err := from.Peek(1); err != nil {
			return err
		}
		chunk, _ := from.Peek(min(size, from.Buffered()))
		if _, err := to.Write(chunk); err != nil {
			return err
		}
		_, _ = from.Discard(len(chunk))
		size -= len(chunk)
	}
	return nil
}

// Scrub passes on size bytes of a reply, with the password redacted.
func Scrub(to *redact.FixedWriter, from *bufio.Reader, size int) error {
	if size <= from.Buffered() {
		whole, _ := from.Peek(size)
		_, _ = from.Discard(size)
		return to.End(whole)
	}
	if err := Copy(to, from, size); err != nil {
		return err
	}
	return to.Flush()
}
