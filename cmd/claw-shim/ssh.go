package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"clawagent/proto"
	"clawagent/sandbox/stage"
)

func sessionFile(name string) string { return filepath.Dir(os.Getenv(proto.EnvSocket)) + "/" + name }

// isSSHClient reports whether the stage put us on PATH in place of ssh, scp or sftp.
func isSSHClient(name string) bool {
	_, err := os.Readlink(sessionFile(stage.SSHClients + "/" + name))
	return err == nil && os.Getenv(proto.EnvSocket) != ""
}

// runSSHClient becomes the real program, with the session's settings. OpenSSH
// has no variable for them, and a script could not run from firejail's tmpfs.
func runSSHClient(name string, args []string) error {
	err := syscall.Exec(sessionFile(stage.SSHClients+"/"+name),
		append([]string{name, "-F", sessionFile(stage.SSHConfig)}, args...), os.Environ())
	return fmt.Errorf("cannot run %s: %w", name, err)
}
