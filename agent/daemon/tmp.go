package daemon

import (
	"io/fs"
	"os"
	"path/filepath"

	"clawagent/agent/config"
	"clawagent/agent/session"
	"clawagent/proto"
)

// tmpDir is a session's own host folder: the default sandbox's /tmp, which its
// tools share, or the private folder of a session that has no sandbox.
func (d *daemon) tmpDir(s *session.Session) string {
	if s.Launcher == proto.None {
		return d.runtimeDir + "/tmp/" + s.ID
	}
	return config.StateDir() + "/tmp/" + s.ID
}

// sweep removes the folders of sessions that ended while no daemon ran.
func (d *daemon) sweep() {
	for _, parent := range []string{d.runtimeDir, config.StateDir()} {
		dirs, _ := os.ReadDir(parent + "/tmp")
		for _, dir := range dirs {
			if _, err := d.sessions.Find(dir.Name(), true); err != nil {
				removeAll(parent + "/tmp/" + dir.Name())
			}
		}
	}
}

// removeAll also removes folders that their owner made read-only, as Go's module cache does.
func removeAll(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	if root, err := os.OpenRoot(filepath.Dir(dir)); err == nil {
		defer root.Close()
		_ = fs.WalkDir(root.FS(), filepath.Base(dir), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700)
			}
			return nil
		})
	}
	_ = os.RemoveAll(dir)
}
