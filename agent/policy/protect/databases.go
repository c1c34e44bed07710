package protect

import (
	"path/filepath"

	"clawagent/agent/config"
	"clawagent/sandbox/guard"
)

// databaseFiles keeps a session from posing as a database, to which the daemon would give the password.
func databaseFiles(c *config.Config, writable []string) (files []own) {
	for _, name := range config.Names(c.Databases) {
		db := c.Databases[name]
		files = append(files, own{string(db.CA), "the CA of the database " + name, readable})
		if !db.IsSocket() {
			continue
		}
		// A socket is made anew when its server restarts, so its folder is hidden, unless that is everyone's.
		path := db.Address
		if dir := filepath.Dir(path); dir != "/run" && dir != "/var/run" && !guard.Shared(dir, writable...) {
			path = dir
		}
		files = append(files, own{path, "the socket of the database " + name, private})
	}
	return files
}
