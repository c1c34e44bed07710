package db

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/door/egress"
	"clawagent/agent/policy"
	"clawagent/agent/policy/authority"
	"clawagent/agent/policy/rule"
	"clawagent/agent/session"
	"clawagent/internal/redact"
)

const (
	// MaxLogin bounds each message of a client that has not logged in.
	MaxLogin = 16 << 10
	// MaxLogged bounds what the log keeps of a statement, before masking.
	MaxLogged = 2 << 10

	// maxStatement bounds a statement or command, which is held whole while it is checked.
	maxStatement = 64 << 20
	bufferSize   = 8 << 10

	loginTimeout   = 30 * time.Second
	refusalTimeout = 3 * time.Second // others wait to be refused too
	cancelTimeout  = 2 * time.Second
)

// ErrWrongPassword refuses a client that does not have the placeholder.
var ErrWrongPassword = errors.New(
	"that is not this session's password for the database; use the whole URL in its variable, as it is now")

// A Conn is one client's connection.
type Conn struct {
	FromClient *bufio.Reader
	ToClient   *bufio.Writer

	listener   *listener
	client     *egress.Socket
	source     flushFirst      // of FromClient
	ctx        context.Context // ends when the connection must
	cancel     context.CancelFunc
	asking     context.Context // also ends when the server has gone, which withdraws a question to a person
	stopAsking context.CancelFunc
	refused    error // why nothing is served on it
	permit     *policy.Permit
	secrets    *redact.Set
	refusals   refusals
	note       Note
	reserved   int // bytes of the statement under way
}

func newConn(ctx context.Context, l *listener, tcp *net.TCPConn, refused error) *Conn {
	c := &Conn{listener: l, refused: refused}
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.client = egress.NewSocket(c.ctx, tcp, func() {})
	c.ToClient = bufio.NewWriterSize(c.client, bufferSize)
	c.source = flushFirst{c.client, c.ToClient}
	c.FromClient = bufio.NewReaderSize(&c.source, bufferSize)
	c.asking, c.stopAsking = context.WithCancel(c.ctx)
	patience := loginTimeout
	if refused != nil {
		patience = refusalTimeout
	}
	_ = c.client.SetDeadline(time.Now().Add(patience))
	return c
}

func (c *Conn) close() {
	_ = c.ToClient.Flush()
	_ = c.client.Close()
	c.cancel()
	c.Unreserve()
	c.note.Remove()
	if c.permit != nil {
		c.permit.Release()
	}
}

// Context ends when the connection must.
func (c *Conn) Context() context.Context { return c.ctx }

// Placeholder returns the password that the client must give.
func (c *Conn) Placeholder() string { return c.listener.placeholder }

// Session returns the session that the client is in.
func (c *Conn) Session() *session.Session { return c.listener.session }

// Server returns where the connection leads, or why the session may not go there. It holds no secret.
func (c *Conn) Server() (Server, error) {
	l := c.listener
	if c.permit != nil {
		return serverIn(c.permit.View(), l.name), nil
	}
	if c.refused != nil {
		return Server{}, c.Refuse(c.refused)
	}
	view := l.session.View()
	if missing := view.Decide(c.act(""), false); missing.Missing != nil {
		record := c.record("connect")
		record.Rule = missing.Rule
		record.Missing = missing.Missing.String()
		return Server{}, l.door.Policy.Refuse(l.session, record, &policy.Denial{Decision: missing})
	}
	return serverIn(view, l.name), nil
}

func (c *Conn) act(chosen string) authority.DatabaseLogin {
	return authority.DatabaseLogin{Tool: c.listener.tool, Database: c.listener.name, Chosen: chosen}
}

func (c *Conn) record(summary string) audit.Record {
	return audit.Record{Kind: audit.DB, Name: c.listener.name, Tool: c.listener.tool, Summary: summary}
}

// Refuse logs a login that is turned down before Admit, and returns the error for the client.
func (c *Conn) Refuse(cause error) error {
	record := c.record("connect")
	record.Rule = "login"
	return c.listener.door.Policy.Refuse(c.Session(), record, cause)
}

// Admit gets the permit for a client that has shown the placeholder, and returns the real password.
// chosen is the database that the client names, if any, and settings are those that it logs in with.
func (c *Conn) Admit(chosen string, settings ...string) (Server, string, error) {
	l := c.listener
	_ = c.client.SetDeadline(time.Time{})
	summary := "connect"
	if chosen != "" && chosen != l.database.Database {
		summary += " to " + chosen
	}
	if len(settings) > 0 {
		summary += " with " + strings.Join(settings, ", ")
	}
	request := policy.Request{Act: c.act(chosen), Record: c.record(c.Shorten(summary)), Exact: l.name + ": " + summary}
	request.Record.Event = "connect"
	request.Record.User = l.database.User
	request.Record.Host = l.database.Address
	permit, err := l.door.Policy.Check(c.ctx, l.session, request)
	if err != nil {
		return Server{}, "", err
	}
	c.permit = permit
	context.AfterFunc(permit.Context(), c.cancel)
	server := serverIn(permit.View(), l.name)
	server.Database.Database = cmp.Or(chosen, server.Database.Database)
	password := permit.Secrets[server.Password]
	c.secrets = l.door.Policy.KnownOf(permit.Credentials)
	return server, password, nil
}

// Failed logs that the server could not be reached or did not let us in, and returns the error for the client.
func (c *Conn) Failed(cause error) error {
	name := c.listener.name
	message := c.listener.door.Policy.Printable(fmt.Sprintf(
		"cannot log in to the database %s: %v; the user can check databases.%[1]s with `clawagent doctor`", name, cause))
	if c.permit == nil {
		return c.Refuse(errors.New(message))
	}
	record := c.record("connect")
	record.Event = "failed"
	record.Reason = message
	c.permit.Done(record)
	return errors.New(message)
}

// A Statement is one thing that a client asks of the server.
type Statement struct {
	// Text is for the log and for a person. It holds no parameter's value.
	Text string
	// Whole, if set, is what a person sees in the place of Text.
	Whole string
	// Chosen is the database that it moves to, if it does.
	Chosen string
	// Unlisted is set if it asks unless a rule names it.
	Unlisted bool
	// Ops are judged by the rules, and Logged are those of them that the log may have.
	Ops, Logged []rule.Op
	// Unsafe says why it is refused unless a rule names it, and Forbidden why it always is.
	Unsafe, Forbidden string
}

// Check logs a statement. If it is refused, Check returns a word to send to the server in its place. The
// server answers that with an error at the right point, also in a pipeline or transaction; see Explain.
func (c *Conn) Check(s Statement) (standIn string) {
	l := c.listener
	request := policy.Request{
		Act: authority.DatabaseStatement{
			Tool:      l.tool,
			Database:  l.name,
			Chosen:    s.Chosen,
			Ops:       s.Ops,
			Unlisted:  s.Unlisted,
			Unsafe:    s.Unsafe,
			Forbidden: s.Forbidden,
		},
		Record: c.record(c.Shorten(s.Text)),
		Exact:  l.name + ": " + cmp.Or(s.Whole, s.Text),
	}
	for _, op := range s.Logged[:min(len(s.Logged), 32)] {
		request.Record.Ops = append(request.Record.Ops, op.String())
	}
	permit, err := l.door.Policy.Check(c.asking, l.session, request)
	if err != nil {
		return c.refusals.add(err.Error())
	}
	permit.Release()
	return ""
}

// Shorten cuts a statement for the log. Masking comes first, since a cut could leave half of a secret.
func (c *Conn) Shorten(text string) string {
	if strings.TrimSpace(text) == "" {
		return "(an empty statement)"
	}
	if len(text) <= MaxLogged {
		return text
	}
	masked := c.listener.door.Policy.Known().Text(text)
	start := strings.ToValidUTF8(masked[:min(len(masked), MaxLogged-32)], "")
	return fmt.Sprintf("%s[%d more bytes]", start, len(masked)-len(start))
}

// Explain returns our reason, if a server's error is its answer to a word from Check.
func (c *Conn) Explain(serverError []byte) (reason string, ours bool) {
	return c.refusals.find(serverError)
}

// Reserve counts size more bytes of a statement against the limits, until Unreserve.
func (c *Conn) Reserve(size int) error {
	if size > maxStatement-c.reserved {
		return c.refuseLarge(fmt.Errorf("a statement may have %d MiB; send less at a time", maxStatement>>20))
	}
	if _, err := c.Session().Limits.Statements.TryAcquire(int64(size)); err != nil {
		return c.refuseLarge(err)
	}
	c.reserved += size
	return nil
}

func (c *Conn) refuseLarge(cause error) error {
	record := c.record("a large statement")
	record.Rule = "limit"
	return c.listener.door.Policy.Refuse(c.Session(), record, cause)
}

// Unreserve undoes Reserve.
func (c *Conn) Unreserve() {
	c.Session().Limits.Statements.Add(-int64(c.reserved))
	c.reserved = 0
}

// ReadWhole reads size more bytes of a statement, which count until Unreserve.
func (c *Conn) ReadWhole(size int) ([]byte, error) {
	if err := c.Reserve(size); err != nil {
		return nil, err
	}
	text := make([]byte, size)
	_, err := io.ReadFull(c.FromClient, text)
	return text, err
}

// Scrubbed returns a server's text without the password.
func (c *Conn) Scrubbed(text string) string { return c.secrets.Text(text) }

// ShortenDeadline gives a client that has been refused only a moment for its next message.
func (c *Conn) ShortenDeadline() { _ = c.client.SetDeadline(time.Now().Add(time.Second)) }
