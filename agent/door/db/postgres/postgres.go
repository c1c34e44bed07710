// Package postgres speaks PostgreSQL's protocol, to a session's client and to the real server.
package postgres

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"clawagent/agent/door/db"

	"github.com/jackc/pgx/v5/pgproto3"
)

// The codes that a connection's first message can have in place of a protocol version.
const (
	cancelCode = 80877102
	sslCode    = 80877103
	gssCode    = 80877104
)

// The SQLSTATE codes of our own errors.
const (
	connectionFailed = "08006"
	notAuthorized    = "28000"
	wrongPassword    = "28P01"
	notPermitted     = "42501"
)

// Protocol implements db.Protocol.
type Protocol struct {
	relays sync.Map // by cancelKey
}

// A cancelKey is what a client presents, on a new connection, to cancel its query. The server's own key
// stays with us, since it would work from anywhere. The placeholder keeps each key to one listener.
type cancelKey struct {
	placeholder string
	pid         uint32
	secret      string
}

// Serve implements db.Protocol.
func (p *Protocol) Serve(c *db.Conn) {
	start := p.readStartup(c)
	if start == nil {
		return
	}
	fail := func(code string, err error) { send(c, errorResponse("FATAL", code, "clawagent: "+err.Error())) }
	server, err := c.Server()
	if err != nil {
		fail(notAuthorized, err)
		return
	}
	settings, err := settingsOf(start.Parameters, server)
	if err != nil {
		fail(notAuthorized, c.Refuse(err))
		return
	}
	if start.ProtocolVersion != pgproto3.ProtocolVersion30 {
		send(c, &pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30})
	}
	given, err := askPassword(c)
	if err != nil { // psql hangs up to ask its user, which is no refusal
		return
	}
	if subtle.ConstantTimeCompare([]byte(given), []byte(c.Placeholder())) != 1 {
		fail(wrongPassword, c.Refuse(db.ErrWrongPassword))
		return
	}
	server, password, err := c.Admit(start.Parameters["database"], listed(settings)...)
	if err != nil {
		fail(notAuthorized, err)
		return
	}
	backend, err := logIn(c.Context(), server, password, settings)
	if err != nil {
		fail(connectionFailed, c.Failed(err))
		return
	}
	if err := c.Note(backend.key()); err != nil {
		_ = backend.Conn.Close()
		fail(connectionFailed, c.Failed(err))
		return
	}

	r := &relay{Client: c.Client(), backend: backend, prepared: map[string]string{}}
	key := cancelKey{c.Placeholder(), backend.PID, rand.Text()[:4]}
	p.relays.Store(key, r)
	defer p.relays.Delete(key)
	send(c, &pgproto3.AuthenticationOk{})
	for name, value := range backend.ParameterStatuses {
		send(c, &pgproto3.ParameterStatus{Name: name, Value: c.Scrubbed(value)})
	}
	send(c, &pgproto3.BackendKeyData{ProcessID: key.pid, SecretKey: []byte(key.secret)})
	send(c, &pgproto3.ReadyForQuery{TxStatus: backend.TxStatus})
	c.Relay(backend.Conn, r)
}

// readStartup returns nil if the connection has no more to say.
func (p *Protocol) readStartup(c *db.Conn) *pgproto3.StartupMessage {
	for range 3 { // GSS, SSL, and the start
		body, err := readSized(c)
		if err != nil || len(body) < 4 {
			return nil
		}
		switch binary.BigEndian.Uint32(body) {
		case sslCode, gssCode: // this side never leaves the sandbox's loopback
			_ = c.ToClient.WriteByte('N')
		case cancelCode:
			var m pgproto3.CancelRequest
			if m.Decode(body) == nil {
				p.cancel(c.Context(), cancelKey{c.Placeholder(), m.ProcessID, string(m.SecretKey)})
			}
			return nil
		default:
			start := new(pgproto3.StartupMessage)
			if start.Decode(body) != nil {
				cause := c.Refuse(errors.New("the start-up message is not PostgreSQL's protocol 3; use a current client"))
				send(c, errorResponse("FATAL", notAuthorized, "clawagent: "+cause.Error()))
				return nil
			}
			return start
		}
	}
	return nil
}

func (p *Protocol) cancel(ctx context.Context, key cancelKey) {
	if r, ok := p.relays.Load(key); ok {
		r.(*relay).Cancel(ctx)
	}
}

// askPassword takes it in the clear: it is only the placeholder.
func askPassword(c *db.Conn) (string, error) {
	send(c, &pgproto3.AuthenticationCleartextPassword{})
	kind, err := c.FromClient.ReadByte()
	if err != nil || kind != 'p' {
		return "", io.ErrUnexpectedEOF
	}
	body, err := readSized(c)
	if err != nil {
		return "", err
	}
	var m pgproto3.PasswordMessage
	err = m.Decode(body)
	return m.Password, err
}

// readSized reads a message of a client that has not logged in.
func readSized(c *db.Conn) ([]byte, error) {
	var size uint32
	if err := binary.Read(c.FromClient, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size < 4 || size > db.MaxLogin {
		return nil, fmt.Errorf("a message of %d bytes", size)
	}
	body := make([]byte, size-4)
	_, err := io.ReadFull(c.FromClient, body)
	return body, err
}

// send leaves errors for the next read to find.
func send(c *db.Conn, m pgproto3.Message) { _ = write(c.ToClient, m) }

func write(to io.Writer, m pgproto3.Message) error {
	encoded, err := m.Encode(nil)
	if err == nil {
		_, err = to.Write(encoded)
	}
	return err
}

func errorResponse(severity, code, message string) *pgproto3.ErrorResponse {
	return &pgproto3.ErrorResponse{Severity: severity, SeverityUnlocalized: severity, Code: code, Message: message}
}
