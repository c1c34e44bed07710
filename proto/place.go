package proto

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// ControlSocket is the name of the control socket in RuntimeDir.
const ControlSocket = "control.sock"

// RuntimeDir returns the folder of the control socket. It makes the folder if
// need be, and refuses one that another user could have prepared.
func RuntimeDir() (string, error) {
	dir := "/tmp/clawagent-" + strconv.Itoa(os.Getuid())
	if base := os.Getenv("XDG_RUNTIME_DIR"); filepath.IsAbs(base) {
		dir = filepath.Join(base, "clawagent")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("%w; set XDG_RUNTIME_DIR to a folder of your own, or unset it", err)
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if st, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(st.Uid) != os.Getuid() ||
		info.Mode().Perm()&0o077 != 0 {
		return "", fmt.Errorf("%s must be a folder of your own with mode 0700; remove it, or set XDG_RUNTIME_DIR", dir)
	}
	return dir, nil
}
