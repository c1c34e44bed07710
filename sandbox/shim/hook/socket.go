package hook

import (
	"errors"
	"math"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A socket is a non-blocking descriptor that is waited for with poll. The hook starts for each of an agent's tool
// calls, and Go's own poller, with a timer and a goroutine to watch it, would be a tenth of what that adds.
// A proto.Conn uses it through SyscallConn.
type socket struct {
	fd    int
	until *time.Time // the call's deadline, which is its only one
}

func (s socket) SyscallConn() (syscall.RawConn, error) { return rawSocket(s), nil }
func (s socket) Close() error                          { return unix.Close(s.fd) }
func (socket) Write([]byte) (int, error)               { return 0, errors.ErrUnsupported }
func (socket) SetReadDeadline(time.Time) error         { return errors.ErrUnsupported }
func (socket) SetWriteDeadline(time.Time) error        { return errors.ErrUnsupported }

type rawSocket socket

func (s rawSocket) Read(try func(uintptr) bool) error  { return s.when(unix.POLLIN, try) }
func (s rawSocket) Write(try func(uintptr) bool) error { return s.when(unix.POLLOUT, try) }

func (s rawSocket) Control(use func(uintptr)) error {
	use(uintptr(s.fd))
	return nil
}

// when calls try each time that the descriptor is ready, until try reports that it is done.
func (s rawSocket) when(ready int16, try func(fd uintptr) (done bool)) error {
	for {
		left := time.Until(*s.until)
		if left <= 0 {
			return os.ErrDeadlineExceeded
		}
		limit := min(left.Milliseconds()+1, math.MaxInt32)
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: ready}}, int(limit))
		if err != nil && err != unix.EINTR {
			return err
		}
		if n > 0 && try(uintptr(s.fd)) {
			return nil
		}
	}
}
