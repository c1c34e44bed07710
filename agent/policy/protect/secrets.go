package protect

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"clawagent/agent/config"
	"clawagent/backends"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

// secretFiles lists the files that hold or unlock a secret. A mount on a file is lost when the
// file is replaced, and a missing file gets none, so a folder with nothing else in it is hidden whole.
func secretFiles(c *config.Config, open []string) (files []own) {
	isSecret := map[string]bool{}
	folders := map[string]string{}
	for _, name := range config.Names(c.Credentials) {
		for _, path := range backends.Files(c.Credentials[name].Backend) {
			files = append(files, own{path, "the file of the credential " + name, secret})
			path = realPlace(path)
			isSecret[path] = true
			folders[filepath.Dir(path)] = name
		}
	}
	for _, dir := range config.Names(folders) {
		entries, err := os.ReadDir(dir)
		if err == nil && !guard.Shared(dir, open...) &&
			!slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !isSecret[filepath.Join(dir, e.Name())] }) {
			files = append(files, own{dir, "the folder of the credential " + folders[dir], private})
		}
	}
	return files
}

// CheckSources refuses a missing file that a session could supply, for the daemon to run or to follow to another.
func CheckSources(c *config.Config, s Session, guards []proto.Guard) error {
	open := s.writable()
	var guarded []string
	for _, g := range guards {
		if path, err := filepath.EvalSymlinks(g.Path); err == nil {
			guarded = append(guarded, path)
		}
	}
	for _, name := range config.Names(c.Credentials) {
		source := c.Credentials[name].Backend
		for _, path := range slices.Concat(backends.Files(source), backends.Programs(source)) {
			if _, err := os.Stat(path); err != nil && guard.WithinAny(realPlace(path), open) &&
				!guard.WithinAny(realPlace(path), guarded) {
				return fmt.Errorf(
					"%s, which the credential %s uses, does not exist and this session could make it; put it there, or correct the config",
					path, name)
			}
		}
	}
	return nil
}

// realPlace resolves the links in as much of a path as exists.
func realPlace(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == "/" {
		return resolved
	}
	return filepath.Join(realPlace(filepath.Dir(path)), filepath.Base(path))
}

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
