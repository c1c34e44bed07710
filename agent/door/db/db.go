// Package db is the door to databases. A client logs in here with a placeholder, the daemon
// logs in to the real server, and each statement is checked and logged on its way there.
package db

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/policy"
	"clawagent/agent/session"
	"clawagent/sandbox/stage/remote"
)

// A Protocol speaks to one type of database.
type Protocol interface {
	// Serve takes a client from its first byte until either side has gone.
	Serve(c *Conn)
	// Privileges logs in, and looks at what the user can do.
	Privileges(ctx context.Context, server Server, password string) (Privileges, error)
	// Cancel stops what the server is doing for a connection that is gone. It calls password only if it must log in.
	Cancel(ctx context.Context, server Server, key CancelKey, password func() (string, error)) error
}

// Privileges are those that a session's user had better lack.
type Privileges struct {
	Admin          bool // it can do anything on the server
	ReadsPasswords bool // those of other users or servers, or their hashes
}

// A Door serves every session's databases.
type Door struct {
	Policy    *policy.Policy
	Protocols map[string]Protocol // by config.Database.Type
	Dir       string              // holds a Note of each open connection
}

// An Attachment is the databases of one sandbox, or of one call of a tool.
type Attachment struct {
	// Env holds the variables that lead programs to them.
	Env       map[string]string
	listeners []*listener
}

// Attach serves databases on the loopback of a stage, until Close. tool is empty for the session's own sandbox.
func (d *Door) Attach(s *session.Session, stage *remote.Stage, tool string) (*Attachment, error) {
	a := &Attachment{Env: map[string]string{}}
	for _, name := range s.View().Databases(tool) {
		tcp, err := stage.Listen(s.Context(), "database "+name, 0)
		if err != nil {
			a.Close()
			return nil, fmt.Errorf("cannot listen for the database %s: %w", name, err)
		}
		l := d.listen(s, tool, name, tcp)
		a.listeners = append(a.listeners, l)
		a.Env[l.database.Env] = l.url()
	}
	return a, nil
}

// Close closes the listeners and their connections. The placeholders are worth nothing from then on.
func (a *Attachment) Close() {
	for _, l := range a.listeners {
		l.cancel()
		_ = l.tcp.Close()
	}
}

// A listener is one database of an Attachment.
type listener struct {
	door        *Door
	session     *session.Session
	tool        string
	name        string
	database    config.Database // as it was at the start; each connection takes its own from its permit
	placeholder string
	tcp         *net.TCPListener
	ctx         context.Context
	cancel      context.CancelFunc
}

func (d *Door) listen(s *session.Session, tool, name string, tcp *net.TCPListener) *listener {
	l := &listener{door: d, session: s, tool: tool, name: name, tcp: tcp}
	l.database = s.View().DatabaseAsOpened(name)
	l.placeholder = "claw-placeholder-" + rand.Text()
	if tool == "" { // it derives from the token, and so holds under the next daemon
		l.placeholder = "claw-placeholder-" + hex.EncodeToString(s.Sandbox().Token.Derive("database " + name)[:20])
	}
	l.ctx, l.cancel = context.WithCancel(s.Context())
	go l.accept()
	return l
}

func (l *listener) url() string {
	db := l.database
	u := url.URL{
		Scheme: db.Type,
		User:   url.UserPassword(db.User, l.placeholder),
		Host:   l.tcp.Addr().String(),
		Path:   "/" + db.Database,
	}
	query := url.Values{}
	for name, value := range db.Params {
		query.Set(name, value)
	}
	switch {
	case db.Type == config.Postgres:
		u.Scheme = "postgresql" // some libraries know only this spelling
		query.Set("sslmode", "disable")
	case db.Type == config.Redis && db.User == "":
		u.User = url.UserPassword("default", l.placeholder)
	}
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20") // to libpq, + is no space
	return u.String()
}

func (l *listener) accept() {
	// Once the session is over or at its limit, this many clients at a time are told why. The rest wait their turn.
	refusing := make(chan struct{}, 16)
	for {
		tcp, err := l.tcp.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // the daemon is out of descriptors
			time.Sleep(100 * time.Millisecond)
			continue
		}
		done, err := l.session.Begin(l.session.Limits.DatabaseConnections)
		if err == nil {
			go l.serve(l.ctx, tcp, nil, done)
			continue
		}
		refusing <- struct{}{}
		go l.serve(context.Background(), tcp, err, func() { <-refusing })
	}
}

func (l *listener) serve(ctx context.Context, tcp *net.TCPConn, refused error, done func()) {
	defer done()
	c := newConn(ctx, l, tcp, refused)
	defer c.close()
	defer l.door.Policy.Recover(l.session)
	if protocol := l.door.Protocols[l.database.Type]; protocol != nil {
		protocol.Serve(c)
	}
}
