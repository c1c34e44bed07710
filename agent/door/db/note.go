package db

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"clawagent/agent/config"
)

// A CancelKey is how a server knows a connection.
type CancelKey struct {
	ID     uint32
	Secret []byte    // PostgreSQL's, which can do nothing but cancel
	Opened time.Time // for MySQL, which gives an ID out again after a restart
}

// A Note is a file that stands for an open connection. A server goes on with a statement after its client
// has gone, so if the daemon is killed, the next one must cancel what the notes name.
type Note struct {
	Session string
	Name    string // in the config
	Login   Login
	Key     CancelKey

	path string
}

// A Login is how to reach a server and log in. Its fields are those of config.Database, so Password is only a name.
type Login struct{ Type, Address, User, Password, TLS, CA string }

// Server returns the server, with no database chosen.
func (l Login) Server() Server {
	return Server{config.Database{Type: l.Type, Address: l.Address, User: l.User, TLS: l.TLS, CA: config.Path(l.CA)}}
}

// Remove is for when nothing runs for the connection any more.
func (n Note) Remove() {
	if n.path != "" {
		_ = os.Remove(n.path)
	}
}

// Notes returns the notes of all connections. Before the door serves, they are those that the last daemon left.
func (d *Door) Notes() (notes []Note) {
	files, _ := os.ReadDir(d.Dir)
	for _, file := range files {
		n := Note{path: filepath.Join(d.Dir, file.Name())}
		text, _ := os.ReadFile(n.path)
		if json.Unmarshal(text, &n) != nil || d.Protocols[n.Login.Type] == nil {
			n.Remove() // it was not finished, so nothing was sent
			continue
		}
		notes = append(notes, n)
	}
	return notes
}

// Note must come before Relay, if the server can outlast the connection.
func (c *Conn) Note(key CancelKey) error {
	l := c.listener
	db := c.permit.View().Database(l.name)
	c.note = Note{
		Session: l.session.ID,
		Name:    l.name,
		Login:   Login{db.Type, db.Address, db.User, db.Password, db.TLS, string(db.CA)},
		Key:     key,
		path:    filepath.Join(l.door.Dir, rand.Text()),
	}
	_ = os.Mkdir(l.door.Dir, 0o700)
	text, err := json.Marshal(c.note)
	if err == nil {
		err = os.WriteFile(c.note.path, text, 0o600)
	}
	if err != nil {
		return fmt.Errorf("its statements could not be cancelled after a crash (%w)", err)
	}
	return nil
}
