package instance

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// An Instance is what makes a process the one daemon: the control socket and the locks.
type Instance struct {
	Listener *net.UnixListener

	dir       string
	socket    os.FileInfo
	unlock    func()
	published *os.File
}

// Take makes this the one daemon of a runtime folder. The control socket is systemd's or our own.
func Take(dir string) (*Instance, error) {
	i := &Instance{dir: dir}
	for _, l := range Activated() {
		if l, ok := l.(*net.UnixListener); ok {
			i.Listener = l
		}
	}
	// This also leaves alone a socket that systemd holds for another instance.
	if i.Listener == nil && answers(i.path()) {
		return nil, errRunning
	}
	var err error
	if i.unlock, err = lockDaemon(dir); err != nil {
		return nil, err
	}
	if i.Listener != nil {
		i.socket, _ = os.Lstat(i.path())
	} else if err := i.listen(); err != nil {
		i.unlock()
		return nil, err
	}
	return i, nil
}

func lockDaemon(dir string) (unlock func(), err error) {
	unlock, err = lock(dir+"/daemon.lock", unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errRunning
	}
	return unlock, err
}

func (i *Instance) path() string { return i.dir + "/" + proto.ControlSocket }

func (i *Instance) listen() error {
	_ = os.Remove(i.path())
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: i.path(), Net: "unix"})
	if errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("%w; XDG_RUNTIME_DIR must be a short path", err)
	} else if err != nil {
		return err
	}
	if i.Listener != nil {
		i.Listener.SetUnlinkOnClose(false) // the name is the new socket's now
		_ = i.Listener.Close()
	}
	i.Listener = listener
	i.socket, _ = os.Lstat(i.path())
	return os.Chmod(i.path(), 0o600)
}

// Lost reports whether the control socket was removed or replaced, as a logout can do.
func (i *Instance) Lost() bool {
	now, err := os.Lstat(i.path())
	return i.socket != nil && (err != nil || !os.SameFile(now, i.socket))
}

// Retake makes the runtime folder and the control socket again, and replaces Listener.
func (i *Instance) Retake() error {
	// The folder above is the login's to make.
	if _, err := os.Stat(filepath.Dir(i.dir)); err != nil {
		return err
	}
	if _, err := proto.RuntimeDir(); err != nil {
		return err
	}
	i.unlock()
	unlock, err := lockDaemon(i.dir)
	if err != nil {
		return err
	}
	i.unlock = unlock
	return i.listen()
}

// Close makes way for the next daemon.
func (i *Instance) Close() {
	_ = i.Listener.Close()
	i.unlock()
	_ = i.published.Close()
}
