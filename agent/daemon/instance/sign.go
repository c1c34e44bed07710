package instance

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/session"
	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// The sign is a file in the state folder that names the daemon's runtime folder, and is locked while it runs.
// It tells "no daemon runs" from "its socket is not here", which must never pass for "no live sessions".
func signPath() string { return config.StateDir() + "/daemon.lock" }

// PutUpSign is for the daemon that has the audit log. One that cannot, on a full disk, must run all the same.
func (p *Place) PutUpSign() {
	sign, err := os.OpenFile(signPath(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	p.sign = sign
	// Unlike flock, this kind of lock can be looked at without taking it, and tells who has it.
	_ = unix.FcntlFlock(sign.Fd(), unix.F_SETLKW, &unix.Flock_t{Type: unix.F_WRLCK})
	_ = sign.Truncate(0)
	_, _ = sign.WriteString(p.dir)
}

// readSign returns the last daemon's runtime folder and, if it is still running, its pid.
func readSign() (dir string, pid int32) {
	sign, err := os.Open(signPath())
	if err != nil {
		return "", 0
	}
	defer sign.Close()
	text, _ := io.ReadAll(sign)
	held := unix.Flock_t{Type: unix.F_RDLCK}
	if unix.FcntlFlock(sign.Fd(), unix.F_GETLK, &held) != nil || held.Type == unix.F_UNLCK {
		return string(text), 0
	}
	return string(text), held.Pid
}

// await reports whether a daemon listens in dir. It waits for one that is stopping or making its socket again.
func await(dir string) (listens bool, _ error) {
	const patience = 5 * time.Second
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if answers(dir + "/" + proto.ControlSocket) {
			return true, nil
		}
		theirs, pid := readSign()
		switch {
		case pid == 0:
			return false, nil
		case theirs != "" && theirs != dir:
			return false, fmt.Errorf("the daemon is running, but its socket belongs in %s and not in %s; "+
				"set XDG_RUNTIME_DIR as it was for the daemon, or cut off every session with `kill %d`",
				theirs, dir, pid)
		case time.Since(start) > patience:
			return false, fmt.Errorf(
				"the daemon is running, but its socket in %s is gone; cut off every session with `kill %d`", dir, pid)
		}
	}
}

// Dial connects to the daemon, and returns proto.ErrNoDaemon only if none runs.
func Dial() (*proto.Client, error) {
	client, err := proto.DialControl()
	if !errors.Is(err, proto.ErrNoDaemon) {
		return client, err
	}
	dir, err := proto.RuntimeDir()
	if err != nil {
		return nil, err
	}
	if _, err := await(dir); err != nil {
		return nil, err
	}
	return proto.DialControl()
}

// Needed reports whether there is a daemon to wait for, or sessions that wait for one.
// Its error means that there are sessions which this process cannot reach.
func Needed() (bool, error) {
	dir, err := proto.RuntimeDir()
	if err != nil {
		return false, err
	}
	theirs, pid := readSign()
	if pid != 0 || SessionsWaiting() {
		return true, nil
	}
	if theirs != "" && session.Waiting(SessionDir(theirs)) {
		return false, fmt.Errorf(
			"a stopped daemon has left sessions in %s; set XDG_RUNTIME_DIR as it was for that daemon, and not to %s",
			theirs, dir)
	}
	return false, nil
}

// Exclude keeps every daemon from starting until release is called. It fails if one is running.
func Exclude(dir string) (release func(), err error) {
	started, err := lock(dir+"/start.lock", unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	if _, pid := readSign(); pid != 0 {
		started()
		return nil, errRunning
	}
	unlock, err := lockDaemon(dir)
	if err != nil {
		started()
		return nil, err
	}
	return func() {
		unlock()
		started()
	}, nil
}

func configNote(dir string) string { return dir + "/config" }

// NoteConfig has the next daemon that is started in the background use the same config, unless it is given one.
// An empty path stands for the default config.
func (p *Place) NoteConfig(path string) {
	_ = os.Remove(configNote(p.dir))
	if path != "" {
		_ = os.Symlink(path, configNote(p.dir))
	}
}
