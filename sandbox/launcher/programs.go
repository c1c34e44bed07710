package launcher

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"clawagent/internal/sys"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

// ProgramDir returns the folder of the running program, where the other two are.
func ProgramDir() (string, error) {
	self, err := os.Executable()
	return filepath.Dir(self), err
}

// SealStage copies claw-shim to a sealed memory file. Unlike the file itself,
// the copy runs where the install folder is hidden, and cannot be written through /proc.
func SealStage(programs string) (*os.File, error) {
	shim, err := os.Open(programs + "/claw-shim")
	if err != nil {
		return nil, fmt.Errorf("%w; install clawagent, claw-run and claw-shim in one folder", err)
	}
	defer shim.Close()
	return sys.Seal("claw-shim", shim)
}

// OwnGuards protects the three programs in dir.
func OwnGuards(dir string) (guards []proto.Guard) {
	for _, name := range []string{"clawagent", "claw-run", "claw-shim"} {
		guards = append(guards, proto.Guard{Path: dir + "/" + name, What: "the program " + name})
	}
	return guards
}

// LinkShim makes link a name for claw-shim. It never replaces the tool's real binary.
func LinkShim(programs, link, binary string, force bool) error {
	shim := programs + "/claw-shim"
	if target, _ := os.Readlink(link); target == shim {
		return nil
	}
	file, links, _ := guard.Trace(binary)
	if slices.Contains(append(links, file, binary),
		filepath.Join(guard.Real(filepath.Dir(link)), filepath.Base(link))) {
		return fmt.Errorf("%s is the real tool; choose another folder with --install-dir", link)
	}
	if force {
		_ = os.Remove(link)
	}
	switch err := os.Symlink(shim, link); {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%s exists; pass --force to replace it", link)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf(
			"%s cannot be written; choose a folder of your own with --install-dir, or use sudo with --config", link)
	default:
		return err
	}
}
