// Package instance starts the daemon, and sees to it that a user has only one.
package instance

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/session"
	"clawagent/internal/sys"
	"clawagent/proto"

	"github.com/coreos/go-systemd/v22/activation"
	"golang.org/x/sys/unix"
)

var errRunning = errors.New("the daemon is already running; see `clawagent status`, or stop it with `clawagent stop`")

// SessionDir is where a daemon leaves its sessions for the next.
func SessionDir(runtimeDir string) string { return runtimeDir + "/sessions" }

// lock takes a lock that lasts until unlock is called or the process ends.
func lock(path string, how int) (unlock func(), err error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), how); err != nil {
		_ = f.Close()
		return nil, err
	}
	return func() { _ = f.Close() }, nil
}

// Activated returns the sockets that systemd passed.
var Activated = sync.OnceValue(func() []net.Listener {
	listeners, _ := activation.Listeners()
	return listeners
})

func answers(socket string) bool {
	conn, err := net.Dial("unix", socket)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// Start starts the daemon in the background, unless one is running, and returns when it answers.
func Start(configFlag string) error {
	dir, err := proto.RuntimeDir()
	if err != nil {
		return err
	}
	unlock, err := lock(dir+"/start.lock", unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer unlock()
	if listens, err := await(dir); listens || err != nil {
		return err
	}
	self, err := os.Executable()
	err = errors.Join(err, os.MkdirAll(config.StateDir(), 0o700), sys.CloseOnExec())
	if err != nil {
		return err
	}
	logPath := config.StateDir() + "/daemon.log"
	_ = os.Rename(logPath, logPath+".old")
	output, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command(self, "serve")
	if path, named := config.Find(configFlag); named {
		cmd.Args = append(cmd.Args, "--config", path)
	} else if path, err := os.Readlink(configNote(dir)); err == nil {
		cmd.Args = append(cmd.Args, "--config", path)
	}
	cmd.Dir = "/"
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	for failed := false; ; {
		client, err := proto.DialControl()
		if err == nil {
			return client.Close()
		} else if failed {
			return startFailure(output, cmd.ProcessState)
		}
		select {
		case <-exited:
			failed = true
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// startFailure returns the last words of a daemon that has exited.
func startFailure(log *os.File, exit *os.ProcessState) error {
	text, _ := os.ReadFile(log.Name())
	if len(text) > 0 {
		return errors.New(strings.TrimPrefix(strings.TrimSpace(string(text)), "clawagent: "))
	}
	if _, err := log.WriteString("\n"); err != nil {
		return fmt.Errorf("%w; free some disk space", err)
	}
	return fmt.Errorf("it ended with %s; run `clawagent serve` to see why", exit)
}

// SessionsWaiting reports whether a stopped daemon has left sessions for the next.
func SessionsWaiting() bool {
	dir, err := proto.RuntimeDir()
	return err == nil && session.Saved(SessionDir(dir))
}

// Version is the release of this program. The build sets it.
var Version = "devel"
