package stage

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"clawagent/internal/sys"
	"clawagent/sandbox/guard"
)

// Namespace identifies one of this process's namespaces, such as "pid".
func Namespace(kind string) string {
	id, _ := os.Readlink("/proc/self/ns/" + kind)
	return id
}

func (c *Check) run() error {
	if pid := Namespace("pid"); pid == "" || pid == c.HostPID {
		return errors.New("the launcher made no sandbox: the command would share the host's processes. " +
			"firejail does this inside a container or another sandbox; leave it out to use the default sandbox")
	}
	if err := guard.Check(c.Targets, c.Ours); err != nil || c.HostNet == "" {
		return err
	}
	devices, err := os.ReadFile("/proc/net/route")
	if Namespace("net") == c.HostNet || err == nil && strings.Count(string(devices), "\n") > 1 {
		return errors.New(
			"the sandbox has a network of its own, which bypasses the proxy; remove that option, or pass --share-net to claw-run",
		)
	}
	return nil
}

// closeAbstractSockets deals with the host's sockets that have no path to hide.
// They belong to the network namespace, so --share-net exposes them.
func closeAbstractSockets() error {
	if sys.CloseAbstractSockets() {
		return nil
	}
	sockets, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return err
	}
	for name, what := range map[string]string{"@/tmp/.X11-unix/": "the X11 socket", "@/tmp/dbus-": "the session bus"} {
		if strings.Contains(string(sockets), " "+name) {
			return fmt.Errorf(
				"in the host's network the sandbox can reach %s (%s…), and only Landlock in Linux 6.12 or later can hide it; leave out --share-net or `network: host`",
				what, name)
		}
	}
	return nil
}
