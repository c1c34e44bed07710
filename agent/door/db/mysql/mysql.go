// Package mysql speaks the protocol of MySQL and MariaDB, to a session's client and to the real server.
package mysql

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"

	"clawagent/agent/door/db"
)

// Protocol implements db.Protocol.
type Protocol struct{}

// Serve implements db.Protocol. The server speaks first, and clients need its
// version and the connection's id, so it is dialled before the client is known.
func (Protocol) Serve(c *db.Conn) {
	client := &exchange{from: c.FromClient, to: c.ToClient}
	fail := func(err error) { _ = client.write(accessDenied.packet("clawagent: " + err.Error())) }
	server, err := c.Server()
	var b *backend
	if err == nil {
		if b, err = dial(c.Context(), server); err != nil {
			err = c.Failed(err)
		}
	}
	if err != nil {
		// Clients show an error best as the answer to a login.
		_, _, _ = greet(client, greeting{version: "8.0.0-clawagent", capabilities: offered})
		fail(err)
		return
	}
	defer func() { _ = b.conn.Close() }()
	l, err := accept(c, client, b)
	if err != nil {
		fail(c.Refuse(err))
		return
	}
	anyDatabase := server.Database.Database == ""
	server, password, err := c.Admit(l.database)
	if err != nil {
		fail(err)
		return
	}
	b.server = server
	ok, err := b.logIn(c.Context(), l, password)
	if _, refused := errors.AsType[*serverError](err); err != nil && !refused {
		// A person or a password manager may have taken longer than the server waits.
		if again, dialErr := dial(c.Context(), server); dialErr == nil {
			_ = b.conn.Close()
			b = again
			ok, err = b.logIn(c.Context(), l, password)
		}
	}
	if err == nil {
		err = c.Note(b.key())
	}
	if err != nil {
		fail(c.Failed(err))
		return
	}
	if client.write(ok[:min(len(ok), 7)]) == nil { // without the server's own words
		c.Relay(b.conn, &relay{Client: c.Client(), backend: b, anyDatabase: anyDatabase, prepared: map[uint32]string{}})
	}
}

// greet sends a server's greeting with a nonce of our own, and reads the client's answer.
func greet(client *exchange, g greeting) (l login, nonce []byte, err error) {
	g.nonce = []byte(rand.Text()[:nonceSize])
	g.capabilities = g.capabilities&offered | required
	g.plugin = usualPlugin(g.plugin)
	if err := client.write(g.encode()); err != nil {
		return l, nil, err
	}
	payload, err := client.read()
	if err == nil {
		l, err = parseLogin(payload)
	}
	return l, g.nonce, err
}

// accept checks that the client has the placeholder, and wants the config's user.
func accept(c *db.Conn, client *exchange, b *backend) (login, error) {
	l, nonce, err := greet(client, b.greeting)
	if offer := usualPlugin(b.greeting.plugin); err == nil && (l.plugin != offer || len(l.proof) == 0) {
		l.plugin = offer
		if err = client.write(fmt.Appendf([]byte{switchPacket}, "%s\x00%s\x00", l.plugin, nonce)); err == nil {
			l.proof, err = client.read()
		}
	}
	switch {
	case err != nil:
		return l, errors.New("the client did not log in; connect with the URL in the database's variable, without TLS")
	case subtle.ConstantTimeCompare(l.proof, prove(l.plugin, c.Placeholder(), nonce)) != 1:
		return l, db.ErrWrongPassword
	case l.user != b.server.User:
		return l, fmt.Errorf("the config fixes the user (%s); use the URL as it is", b.server.User)
	case l.plugin == cachingSHA2:
		return l, client.write([]byte{moreData, proofWasKnown})
	}
	return l, nil
}
