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

// A Place is what makes a process the one daemon: the control socket and the locks.
type Place struct {
	Listener *net.UnixListener

	dir    string
	socket os.FileInfo
	unlock func()
	sign   *os.File
}

// Take makes this the one daemon of a runtime folder. The control socket is systemd's or our own.
func Take(dir string) (*Place, error) {
	p := &Place{dir: dir}
	for _, l := range Activated() {
		if l, ok := l.(*net.UnixListener); ok {
			p.Listener = l
		}
	}
	// This also leaves alone a socket that systemd holds for another instance.
	if p.Listener == nil && answers(p.path()) {
		return nil, errRunning
	}
	var err error
	if p.unlock, err = lockDaemon(dir); err != nil {
		return nil, err
	}
	if p.Listener != nil {
		p.socket, _ = os.Lstat(p.path())
	} else if err := p.listen(); err != nil {
		p.unlock()
		return nil, err
	}
	return p, nil
}

func lockDaemon(dir string) (unlock func(), err error) {
	unlock, err = lock(dir+"/daemon.lock", unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errRunning
	}
	return unlock, err
}

func (p *Place) path() string { return p.dir + "/" + proto.ControlSocket }

func (p *Place) listen() error {
	_ = os.Remove(p.path())
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: p.path(), Net: "unix"})
	if errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("%w; XDG_RUNTIME_DIR must be a short path", err)
	} else if err != nil {
		return err
	}
	if p.Listener != nil {
		p.Listener.SetUnlinkOnClose(false) // the name is the new socket's now
		_ = p.Listener.Close()
	}
	p.Listener = listener
	p.socket, _ = os.Lstat(p.path())
	return os.Chmod(p.path(), 0o600)
}

// Lost reports whether the control socket was removed or replaced, as a logout can do.
func (p *Place) Lost() bool {
	now, err := os.Lstat(p.path())
	return p.socket != nil && (err != nil || !os.SameFile(now, p.socket))
}

// Retake makes the runtime folder and the control socket again, and replaces Listener.
func (p *Place) Retake() error {
	// The folder above is the login's to make.
	if _, err := os.Stat(filepath.Dir(p.dir)); err != nil {
		return err
	}
	if _, err := proto.RuntimeDir(); err != nil {
		return err
	}
	p.unlock()
	unlock, err := lockDaemon(p.dir)
	if err != nil {
		return err
	}
	p.unlock = unlock
	return p.listen()
}

// Close gives the place to the next daemon.
func (p *Place) Close() {
	_ = p.Listener.Close()
	p.unlock()
	_ = p.sign.Close()
}
