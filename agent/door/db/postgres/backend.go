package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"clawagent/agent/door/db"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// A backend is a connection to the real server, which has logged in.
type backend struct {
	*pgconn.HijackedConn
	server db.Server
}

// dial returns a connection that is ready for its first message.
func dial(ctx context.Context, server db.Server) (net.Conn, error) {
	conn, err := server.Dial(ctx)
	if err != nil || !server.VerifiesTLS() {
		return conn, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var answer [1]byte
	if err = write(conn, &pgproto3.SSLRequest{}); err == nil {
		_, err = io.ReadFull(conn, answer[:])
	}
	if err == nil && answer[0] != 'S' {
		err = db.ErrNoTLS
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return server.Secure(ctx, conn)
}

func logIn(ctx context.Context, server db.Server, password string, settings map[string]string) (*backend, error) {
	conn, err := dial(ctx, server)
	if err != nil {
		return nil, err
	}
	login, err := loginOver(conn, server)
	if err == nil {
		login.Password = password
		login.RuntimeParams = settings
		var hijacked *pgconn.HijackedConn
		if hijacked, err = connect(ctx, login); err == nil {
			hijacked.Frontend = nil // and its buffers
			return &backend{hijacked, server}, nil
		}
	}
	_ = conn.Close()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, fmt.Errorf("the server said: %s", refusal.Message)
	}
	return nil, err
}

// loginOver sets all that the library would otherwise take from the daemon's variables and the user's files.
func loginOver(conn net.Conn, server db.Server) (*pgconn.Config, error) {
	login, err := pgconn.ParseConfig("host=127.0.0.1 port=1 user=none password=none passfile=/dev/null " +
		"sslmode=disable sslnegotiation=postgres channel_binding=prefer target_session_attrs=any " +
		"min_protocol_version=3.0 max_protocol_version=3.0")
	if err != nil {
		return nil, err
	}
	login.User = server.User
	login.Database = server.Database.Database
	login.DialFunc = func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	return login, nil
}

func connect(ctx context.Context, login *pgconn.Config) (*pgconn.HijackedConn, error) {
	conn, err := pgconn.ConnectConfig(ctx, login)
	if err == nil {
		err = conn.SyncConn(ctx)
	}
	if err != nil {
		return nil, err
	}
	return conn.Hijack()
}

func (b *backend) key() db.CancelKey { return db.CancelKey{ID: b.PID, Secret: b.SecretKey} }

// Cancel implements db.Protocol.
func (*Protocol) Cancel(ctx context.Context, server db.Server, key db.CancelKey, _ func() (string, error)) error {
	return cancel(ctx, server, key)
}

// cancel stops a connection's query, and returns when the server has taken the request.
func cancel(ctx context.Context, server db.Server, key db.CancelKey) error {
	conn, err := dial(ctx, server)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := write(conn, &pgproto3.CancelRequest{ProcessID: key.ID, SecretKey: key.Secret}); err != nil {
		return err
	}
	_, _ = conn.Read(make([]byte, 1))
	return nil
}

// readsPasswords gives a row if the user, or a role that it can take, reads the tables that hold passwords
// or the files that hold those tables.
const readsPasswords = `select from pg_catalog.pg_roles where pg_catalog.pg_has_role(oid, 'member') and (
	pg_catalog.has_table_privilege(oid, 'pg_catalog.pg_authid', 'select') or
	pg_catalog.has_table_privilege(oid, 'pg_catalog.pg_user_mapping', 'select') or
	rolname in ('pg_read_server_files', 'pg_execute_server_program'))`

// Privileges implements db.Protocol.
func (*Protocol) Privileges(ctx context.Context, server db.Server, password string) (db.Privileges, error) {
	settings, err := settingsOf(nil, server)
	if err != nil {
		return db.Privileges{}, err
	}
	b, err := logIn(ctx, server, password, settings)
	if err != nil {
		return db.Privileges{}, err
	}
	defer b.Conn.Close()
	p := db.Privileges{Admin: b.ParameterStatuses["is_superuser"] == "on"}
	replies := pgproto3.NewFrontend(b.Conn, b.Conn)
	for err = write(b.Conn, &pgproto3.Query{String: readsPasswords}); err == nil; {
		var reply pgproto3.BackendMessage
		reply, err = replies.Receive()
		switch reply.(type) {
		case *pgproto3.DataRow:
			p.ReadsPasswords = true
		case *pgproto3.ReadyForQuery:
			return p, write(b.Conn, &pgproto3.Terminate{})
		}
	}
	return p, err
}
