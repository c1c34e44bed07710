package stage

import (
	"io/fs"
	"os"
	"path/filepath"
)

// SocketBeside returns the session's socket if dir is its folder of shims, and else "".
func SocketBeside(dir string) string {
	if !filepath.IsAbs(dir) || filepath.Base(dir) != BinDir {
		return ""
	}
	socket := filepath.Join(dir, "..", shimSocket)
	if info, err := os.Lstat(socket); err != nil || info.Mode().Type() != fs.ModeSocket {
		return ""
	}
	return socket
}
