package config

import (
	"os"
	"path/filepath"

	"clawagent/internal/atomicfile"
)

// Replace writes a file so that it is never seen half written. It follows a
// link and keeps the mode; a new file or folder is private.
func Replace(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, content)
}
