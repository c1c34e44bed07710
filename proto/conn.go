// Package proto is clawagent's wire protocol: framing, messages, tokens and a
// client. It is the package meant for other programs; docs/protocol.md describes
// the bytes.
package proto

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"clawagent/internal/sys"

	"golang.org/x/sys/unix"
)

const (
	// Version is the protocol version that this package speaks.
	Version = 1
	// MaxFrame is the largest frame, in bytes.
	MaxFrame = 4 << 20
	// MaxFiles is the most descriptors that one frame may carry.
	MaxFiles = 16
)

// A Message is anything that can be sent. Its JSON form is the frame's body.
type Message interface{ Kind() string }

// A Socket is a connected Unix stream socket: *net.UnixConn or *os.File.
type Socket interface {
	syscall.Conn
	io.WriteCloser
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// Conn frames messages on a socket. Any number of goroutines may send; one may receive.
type Conn struct {
	Socket
	// Admit, if set, may refuse a frame by its size, before it is read.
	Admit   func(size int) error
	sending sync.Mutex
}

// NewConn takes over s.
func NewConn(s Socket) *Conn { return &Conn{Socket: s} }

// A Frame is a received message whose body is not yet decoded.
type Frame struct {
	Kind  string
	Body  []byte
	Files []*os.File // the receiver must close them
}

// Is reports whether f holds a message of m's kind.
func (f Frame) Is(m Message) bool { return f.Kind == m.Kind() }

// Decode fills the message that m points to. An error frame becomes an *Error.
func (f Frame) Decode(m Message) error {
	if !f.Is(m) {
		if refusal := new(Error); f.Is(refusal) && json.Unmarshal(f.Body, refusal) == nil {
			return refusal
		}
		return fmt.Errorf("expected a %q message, got %.40q", m.Kind(), f.Kind)
	}
	if err := json.Unmarshal(f.Body, m); err != nil {
		return fmt.Errorf("malformed %q message: %w", f.Kind, err)
	}
	return nil
}

// CloseFiles closes every file in the list.
func CloseFiles(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

func encode(m Message) ([]byte, error) {
	body, err := json.Marshal(m)
	return append([]byte(m.Kind()+"\n"), body...), err
}

func split(payload []byte) (Frame, error) {
	kind, body, ok := bytes.Cut(payload, []byte("\n"))
	if !ok {
		return Frame{}, errors.New("malformed frame: it names no kind")
	}
	return Frame{Kind: string(kind), Body: body}, nil
}

// Send writes one message, with copies of the given descriptors.
func (c *Conn) Send(m Message, files ...*os.File) error {
	payload, err := encode(m)
	if err != nil {
		return err
	}
	return c.send(payload, files)
}

func (c *Conn) send(payload []byte, files []*os.File) error {
	if len(payload) > MaxFrame || len(files) > MaxFiles {
		return ErrTooLarge
	}
	frame := append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(payload)), uint32(len(payload))), payload...)
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = sys.Descriptor(f)
		}
		rights = unix.UnixRights(fds...)
	}
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	waitErr := raw.Write(func(fd uintptr) bool {
		for len(frame) > 0 {
			var n int
			if n, err = unix.SendmsgN(int(fd), frame, rights, nil, unix.MSG_NOSIGNAL); err == nil {
				frame = frame[n:]
				rights = nil
			} else if err != unix.EINTR {
				return err != unix.EAGAIN
			}
		}
		return true
	})
	runtime.KeepAlive(files)
	if waitErr != nil {
		return waitErr
	}
	return err
}

// Receive reads the next frame. It returns io.EOF when the peer has hung up.
func (c *Conn) Receive() (f Frame, err error) {
	var files []*os.File
	defer func() {
		if err != nil {
			CloseFiles(files)
		}
	}()
	var head [4]byte
	if err := c.fill(head[:], &files); err != nil {
		return f, err
	}
	size := int(binary.BigEndian.Uint32(head[:]))
	if size > MaxFrame {
		return f, ErrTooLarge
	}
	if c.Admit != nil {
		if err := c.Admit(size); err != nil {
			return f, err
		}
	}
	// Memory follows the bytes that arrive, not the size that the peer claims.
	var payload []byte
	for have := 0; have < size; have = len(payload) {
		payload = append(payload, make([]byte, min(size-have, max(have, 64<<10)))...)
		if err := c.fill(payload[have:], &files); err != nil {
			return f, err
		}
	}
	if f, err = split(payload); err == nil {
		f.Files = files
	}
	return f, err
}

// Expect reads the next frame into m and returns its descriptors.
func (c *Conn) Expect(m Message) ([]*os.File, error) {
	f, err := c.Receive()
	if err != nil {
		return nil, err
	}
	if err := f.Decode(m); err != nil {
		CloseFiles(f.Files)
		return nil, err
	}
	return f.Files, nil
}

func (c *Conn) fill(p []byte, files *[]*os.File) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	oob := make([]byte, unix.CmsgSpace(4*MaxFiles))
	for len(p) > 0 {
		var n, oobn, flags int
		if waitErr := raw.Read(func(fd uintptr) bool {
			for err = unix.EINTR; err == unix.EINTR; {
				n, oobn, flags, _, err = unix.Recvmsg(int(fd), p, oob, sys.ReceiveFlags)
			}
			return err != unix.EAGAIN
		}); waitErr != nil {
			return waitErr
		}
		if err != nil {
			return err
		}
		controls, _ := unix.ParseSocketControlMessage(oob[:oobn])
		for i := range controls {
			fds, _ := unix.ParseUnixRights(&controls[i])
			for _, fd := range fds {
				*files = append(*files, os.NewFile(uintptr(fd), "received"))
			}
		}
		if flags&unix.MSG_CTRUNC != 0 || len(*files) > MaxFiles {
			return ErrTooLarge
		}
		if n == 0 {
			return io.EOF
		}
		p = p[n:]
	}
	return nil
}

// Pair returns a connection, and its other end to give to a child process.
func Pair() (*Conn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|sys.SocketCloseOnExec|sys.SocketNonblocking, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return NewConn(os.NewFile(uintptr(fds[0]), "socket")), os.NewFile(uintptr(fds[1]), "socket"), nil
}
