package redis

import (
	"bufio"
	"cmp"
	"context"
	"errors"

	"clawagent/agent/door/db"
	"clawagent/internal/redact"
)

// A relay implements db.Relay.
type relay struct {
	*db.Conn
	server   db.Server
	password string
	first    []string // the command that the client logged in with, until it is passed on
}

// Request implements db.Relay.
func (r *relay) Request(to *bufio.Writer) error {
	command := r.first
	r.first = nil
	if command == nil {
		var err error
		if command, err = readCommand(r.FromClient, r.Reserve); err != nil || len(command) == 0 {
			return err
		}
	}
	statement := Read(command, r.server)
	login, rest := splitLogin(command)
	if login != nil {
		if err := checkLogin(r.Conn, r.server, login); err != nil {
			statement.Forbidden = err.Error()
		}
	}
	if standIn := r.Check(statement); standIn != "" {
		return writeCommand(to, standIn)
	}
	r.server.Database.Database = cmp.Or(statement.Chosen, r.server.Database.Database) // for realLogin
	if rest == nil {                                                                  // the server gives the OK, so that it comes in its turn
		rest = realLogin(r.server, r.password)
	}
	return writeCommand(to, rest...)
}

// Reply implements db.Relay. It passes on one line, with the bytes that the line announces.
// The lines of an array need no more than that.
func (r *relay) Reply(from *bufio.Reader, scrubbed *redact.FixedWriter) error {
	line, err := from.ReadSlice('\n')
	if err == nil && line[0] == '-' {
		if reason, ours := r.Explain(line); ours {
			return writeError(r.ToClient, "NOPERM", reason)
		}
	}
	if err == nil && (line[0] == '$' || line[0] == '=' || line[0] == '!') {
		size, _ := lengthIn(line)
		if _, err := r.ToClient.Write(line); err != nil || size < 0 {
			return err
		}
		return db.Scrub(scrubbed, from, size+2)
	}
	for errors.Is(err, bufio.ErrBufferFull) {
		if _, err := scrubbed.Write(line); err != nil {
			return err
		}
		line, err = from.ReadSlice('\n')
	}
	if err == nil {
		_, err = scrubbed.Write(line)
	}
	if err != nil {
		return err
	}
	return scrubbed.Flush()
}

// Farewell implements db.Relay.
func (r *relay) Farewell(reason string) { _ = writeError(r.ToClient, "ERR", reason) }

// Cancel implements db.Relay. The server drops a blocked command with its connection.
func (*relay) Cancel(context.Context) {}
