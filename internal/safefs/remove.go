package safefs

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveAll is os.RemoveAll, but also removes folders that their owner made read-only, as Go's module cache does.
// The path may lead through links, but none below it is followed.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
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
	return os.RemoveAll(dir)
}
