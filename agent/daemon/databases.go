package daemon

import (
	"context"
	"time"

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

func newDatabaseDoor(p *policy.Policy) *db.Door {
	return &db.Door{Policy: p, Protocols: map[string]db.Protocol{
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

// diagnoseDatabases logs in to each database, for doctor.
func (d *daemon) diagnoseDatabases(ctx context.Context, c *config.Config) map[string]proto.DatabaseLogin {
	logins := map[string]proto.DatabaseLogin{}
	for name, database := range c.Databases {
		admin, err := d.tryDatabase(ctx, database)
		login := proto.DatabaseLogin{Admin: admin}
		if err != nil {
			login.Problem = d.policy.Printable(err.Error())
		}
		logins[name] = login
	}
	return logins
}

func (d *daemon) tryDatabase(ctx context.Context, database config.Database) (admin bool, err error) {
	var password string
	if database.Password != "" {
		if password, err = d.secrets.Get(ctx, database.Password, nil); err != nil {
			return false, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return d.databases.Protocols[database.Type].IsAdmin(ctx, db.Server{Database: database}, password)
}
