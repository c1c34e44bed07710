package doctor

import (
	"clawagent/agent/config"
	"clawagent/proto"
)

func (d *doctor) checkDatabases(logins map[string]proto.DatabaseLogin) {
	for _, name := range config.Names(logins) {
		subject := "database " + name
		switch login := logins[name]; {
		case login.Problem != "":
			d.add(Failure, subject, "the daemon cannot log in: "+login.Problem,
				"start the server, or correct databases."+name)
		case login.Admin:
			d.add(Warning, subject, "its user is a superuser, and only the server's own privileges limit a session",
				"make a user with just the rights that the agent needs, as databases.md shows")
		default:
			d.ok(subject, "the daemon can log in")
		}
	}
}
