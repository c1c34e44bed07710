package sandbox

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// minDescriptors leaves room for the token, and for the mounts that are passed above it.
const minDescriptors = 512

// checkLaunch refuses, by name, what would make a launch fail in some obscure way.
func checkLaunch(workspace string) error {
	if !utf8.ValidString(workspace) {
		return fmt.Errorf("the name of the workspace %q is not UTF-8; rename the folder", workspace)
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil && limit.Max < minDescriptors {
		return fmt.Errorf("`ulimit -n` allows %d open files, and a session needs %d; raise it",
			limit.Max, minDescriptors)
	}
	return nil
}

// lostDaemon names the cause when the connection breaks during a launch.
func lostDaemon(err error) error {
	if _, refused := errors.AsType[*proto.Error](err); refused || err == nil {
		return err
	}
	return fmt.Errorf("the daemon stopped or was killed during the launch (%w); run the command again", err)
}
