// Package redis speaks the protocol of Redis and Valkey, to a session's client and to the real server.
package redis

import (
	"bufio"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"clawagent/agent/door/db"
)

// Protocol implements db.Protocol.
type Protocol struct{}

// Serve implements db.Protocol.
func (Protocol) Serve(c *db.Conn) {
	first := accept(c)
	if first == nil {
		return
	}
	server, password, err := c.Admit("")
	if err != nil {
		refuse(c, "NOPERM", err)
		return
	}
	conn, err := logIn(c.Context(), server, password)
	if err != nil {
		refuse(c, "ERR", c.Failed(err))
		return
	}
	c.Relay(conn, &relay{Conn: c, server: server, password: password, first: first})
}

// refuse answers a login, and the commands that clients send behind one without looking at its answer.
func refuse(c *db.Conn, code string, cause error) {
	for range 16 {
		if writeError(c.ToClient, code, "clawagent: "+cause.Error()) != nil {
			return
		}
		c.ShortenDeadline()
		if _, err := readEarly(c); err != nil {
			return
		}
	}
}

// readEarly reads a command of a client that has not logged in.
func readEarly(c *db.Conn) ([]string, error) {
	left := db.MaxLogin
	return readCommand(c.FromClient, func(size int) error {
		left -= size
		if left < 0 {
			return errMalformed
		}
		return nil
	})
}

// accept answers the client until it shows the placeholder, and returns the command that did, or nil.
func accept(c *db.Conn) []string {
	// As Redis itself does, we refuse at once: a pool may open its connections long before it uses them.
	server, err := c.Server()
	if err != nil {
		refuse(c, "NOPERM", err)
		return nil
	}
	for {
		command, err := readEarly(c)
		if err != nil {
			return nil
		}
		if len(command) == 0 {
			continue
		}
		login, _ := splitLogin(command)
		if login == nil {
			_ = writeError(c.ToClient, "NOAUTH", "clawagent: log in first, with the URL in "+server.Env)
			continue
		}
		if err := checkLogin(c, server, login); err != nil {
			_ = writeError(c.ToClient, "WRONGPASS", "clawagent: "+c.Refuse(err).Error())
			continue
		}
		return command
	}
}

// splitLogin returns the user and password that a command gives, or nil, and the command without them.
func splitLogin(command []string) (login, rest []string) {
	switch strings.ToLower(command[0]) {
	case "auth":
		return append([]string{}, command[1:]...), nil
	case "hello":
		rest = slices.Clone(command[:min(2, len(command))])
		for options := command[len(rest):]; len(options) > 0; {
			size := min(2, len(options)) // SETNAME name
			if strings.EqualFold(options[0], "auth") {
				size = min(3, len(options))
				login = append([]string{}, options[1:size]...)
			} else {
				rest = append(rest, options[:size]...)
			}
			options = options[size:]
		}
		return login, rest
	}
	return nil, command
}

func checkLogin(c *db.Conn, server db.Server, login []string) error {
	if len(login) == 0 || subtle.ConstantTimeCompare([]byte(login[len(login)-1]), []byte(c.Placeholder())) != 1 {
		return db.ErrWrongPassword
	}
	if len(login) > 1 && !slices.Contains([]string{server.User, "default", ""}, login[0]) {
		return errors.New("the config fixes the user; use the URL as it is")
	}
	return nil
}

// realLogin returns a command that leaves the connection logged in as the config says, and is answered with OK.
func realLogin(server db.Server, password string) []string {
	switch {
	case password == "" && server.User == "":
		return []string{"SELECT", server.Database.Database}
	case server.User == "":
		return []string{"AUTH", password}
	}
	return []string{"AUTH", server.User, password}
}

func logIn(ctx context.Context, server db.Server, password string) (net.Conn, error) {
	conn, err := server.Dial(ctx)
	if err == nil {
		conn, err = server.Secure(ctx, conn)
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	err = call(conn, realLogin(server, password)...)
	if err == nil && server.Database.Database != "0" {
		err = call(conn, "SELECT", server.Database.Database)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

type serverError string

func (e serverError) Error() string { return fmt.Sprintf("the server said: %s", string(e)) }

// call sends a command, and looks at the first line of its answer.
func call(conn net.Conn, command ...string) error {
	if err := writeCommand(conn, command...); err != nil {
		return err
	}
	line, err := readLine(bufio.NewReader(conn))
	if err == nil && line[0] == '-' {
		return serverError(strings.TrimSpace(string(line[1:])))
	}
	return err
}

// Privileges implements db.Protocol.
func (Protocol) Privileges(ctx context.Context, server db.Server, password string) (db.Privileges, error) {
	conn, err := logIn(ctx, server, password)
	if err != nil {
		return db.Privileges{}, err
	}
	defer conn.Close()
	return db.Privileges{Admin: call(conn, "ACL", "USERS") == nil}, nil
}

// Cancel implements db.Protocol. The server drops a blocked command with its connection.
func (Protocol) Cancel(context.Context, db.Server, db.CancelKey, func() (string, error)) error {
	return nil
}
