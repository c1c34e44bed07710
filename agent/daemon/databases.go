package daemon

import (
	"context"
	"errors"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/door/db"
	"clawagent/agent/door/db/mysql"
	"clawagent/agent/door/db/postgres"
	"clawagent/agent/door/db/redis"
	"clawagent/agent/policy"
	"clawagent/agent/session"
	"clawagent/proto"
	"clawagent/sandbox/jail"
	"clawagent/sandbox/stage/remote"
)

// databaseTimeout bounds what the daemon does at a server on its own account.
const databaseTimeout = 10 * time.Second

func newDatabaseDoor(p *policy.Policy, runtimeDir string) *db.Door {
	return &db.Door{Policy: p, Dir: runtimeDir + "/databases", Protocols: map[string]db.Protocol{
		config.Postgres: new(postgres.Protocol),
		config.MySQL:    mysql.Protocol{},
		config.Redis:    redis.Protocol{},
	}}
}

// attachDatabases gives a sandbox its profile's databases.
func (d *daemon) attachDatabases(a *attachment, s *session.Session) error {
	databases, err := d.databases.Attach(s, s.Sandbox().Remote, "")
	if err != nil {
		return err
	}
	a.closers = append(a.closers, databases.Close)
	for _, name := range config.Names(databases.Env) {
		a.layout.Env = append(a.layout.Env, name+"="+databases.Env[name])
	}
	return nil
}

// toolDatabases gives one call of a tool its databases.
func (d *daemon) toolDatabases(s *session.Session, process *jail.Process, tool string) (map[string]string, func(), error) {
	databases, err := d.databases.Attach(s, remote.New(process.Requests), tool)
	if err != nil {
		return nil, nil, err
	}
	return databases.Env, databases.Close, nil
}

// cancelLeftStatements stops what a killed daemon's connections left running at their servers.
// That counts as the work of their sessions, so a revoke waits for it.
func (d *daemon) cancelLeftStatements() {
	for _, note := range d.databases.Notes() {
		done := func() {}
		if s := d.sessions.ByID(note.Session); s != nil {
			if finish, err := s.Begin(s.Limits.DatabaseConnections); err == nil {
				done = finish
			}
		}
		go func() {
			defer done()
			defer note.Remove()
			defer d.policy.Recover(nil)
			record := audit.Record{
				Kind: audit.DB, Session: note.Session, Name: note.Name, Event: "cancel",
				Summary: "whatever a connection of the last daemon had left running",
			}
			if err := d.cancelLeft(note); err != nil {
				record.Event = "failed"
				record.Reason = "cannot cancel it: " + err.Error() + "; look for it on the server"
			}
			d.record(record)
		}()
	}
}

func (d *daemon) cancelLeft(note db.Note) error {
	ctx, cancel := context.WithTimeout(context.Background(), databaseTimeout)
	defer cancel()
	login := note.Login
	return d.databases.Protocols[login.Type].Cancel(ctx, login.Server(), note.Key, func() (string, error) {
		now := d.sessions.Config().Databases[note.Name]
		switch {
		case login.Password == "":
			return "", nil
		case now.Address != login.Address || now.User != login.User || now.Password != login.Password,
			now.VerifiesTLS() && !login.Server().VerifiesTLS():
			return "", errors.New("the config no longer has that login")
		}
		return d.secrets.Get(ctx, login.Password, nil)
	})
}

// diagnoseDatabases logs in to each database, for doctor.
func (d *daemon) diagnoseDatabases(ctx context.Context, c *config.Config) map[string]proto.DatabaseLogin {
	logins := map[string]proto.DatabaseLogin{}
	for name, database := range c.Databases {
		can, err := d.tryDatabase(ctx, database)
		login := proto.DatabaseLogin{Admin: can.Admin, ReadsPasswords: can.ReadsPasswords}
		if err != nil {
			login.Problem = d.policy.Printable(err.Error())
		}
		logins[name] = login
	}
	return logins
}

func (d *daemon) tryDatabase(ctx context.Context, database config.Database) (can db.Privileges, err error) {
	var password string
	if database.Password != "" {
		if password, err = d.secrets.Get(ctx, database.Password, nil); err != nil {
			return can, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	return d.databases.Protocols[database.Type].Privileges(ctx, db.Server{Database: database}, password)
}
