package proto

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Variables that claw-run sets inside a session.
const (
	EnvSession = "CLAW_SESSION"
	EnvSocket  = "CLAW_SOCK"
	EnvTokenFD = "CLAW_TOKEN_FD"
)

// How long a call waits for a daemon that is starting or restarting.
const (
	controlPatience = 5 * time.Second
	// After a crash, claw-run leaves 2 s to a service manager before it starts the daemon, perhaps on a busy machine.
	sessionPatience = 12 * time.Second
)

// A Client is a connection that carries one request and what follows from it.
type Client struct {
	*Conn
	nonce []byte
	signs bool // it is on a session socket
	// key signs its requests. Of a pointer in a field, fmt prints only the address.
	key *[]byte
}

// DialControl connects to the daemon's control socket.
func DialControl() (*Client, error) {
	dir, err := RuntimeDir()
	if err != nil {
		return nil, err
	}
	return greeted(dial(dir+"/"+ControlSocket, checkDaemon, asFile))
}

func asFile(fd int, path string) Socket { return os.NewFile(uintptr(fd), path) }

// DialSession connects to the session that this process is in. It takes the
// token from its descriptor or, if that was closed, asks the daemon for it.
func DialSession() (*Client, error) { return greeted(DialSessionAhead(asFile)) }

// DialSessionAhead is the first half of DialSession, for a caller with work to do while the
// daemon answers. AwaitHello is the second. wrap takes over the socket, which is non-blocking.
func DialSessionAhead(wrap func(fd int, path string) Socket) (*Client, error) {
	path := os.Getenv(EnvSocket)
	if path == "" {
		return nil, ErrNoSession
	}
	c, err := dial(path, nil, wrap)
	if errors.Is(err, ErrNoDaemon) {
		return nil, errors.New("the session has ended; start a new one with claw-run")
	} else if err != nil {
		return nil, err
	}
	c.signs = true
	fd, err := strconv.Atoi(os.Getenv(EnvTokenFD))
	if err != nil {
		fd = TokenFD
	}
	_ = c.takeToken(fd) // AwaitHello asks for one that is not there
	return c, nil
}

func greeted(c *Client, err error) (*Client, error) {
	if err != nil {
		return nil, err
	}
	if err := c.AwaitHello(); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// AwaitHello readies a client from DialSessionAhead for its request.
func (c *Client) AwaitHello() error {
	patience := controlPatience
	if c.signs {
		patience = sessionPatience
	}
	_ = c.SetReadDeadline(time.Now().Add(patience))
	hello, err := c.expectHello()
	_ = c.SetReadDeadline(time.Time{})
	_, refused := errors.AsType[*Error](err)
	switch {
	case refused:
		return err
	case err != nil:
		return fmt.Errorf("the daemon does not answer (%w); try again, or look at `clawagent status` outside the sandbox", err)
	case hello.Version != Version:
		return fmt.Errorf("the daemon speaks protocol %d and this program %d; restart the daemon with matching programs",
			hello.Version, Version)
	}
	c.nonce = hello.Nonce
	if c.signs && c.key == nil {
		return c.fetchToken()
	}
	return nil
}

func (c *Client) takeToken(fd int) error {
	token, err := readToken(fd)
	if err == nil {
		c.key = new(requestKey(token))
	}
	return err
}

func (c *Client) fetchToken() error {
	files, err := c.Call(GetToken{}, &Done{})
	if err != nil {
		return err
	}
	defer CloseFiles(files)
	if len(files) != 1 {
		return errors.New("the daemon sent no token")
	}
	return c.takeToken(Descriptor(files[0]))
}

// dial uses system calls because package net would add to every shim's start-up.
func dial(path string, check func(fd int, path string) error, wrap func(fd int, path string) Socket) (*Client, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err == nil {
		if err = unix.Connect(fd, &unix.SockaddrUnix{Name: path}); err != nil {
			_ = unix.Close(fd)
		}
	}
	switch err {
	case nil:
	case unix.ENOENT, unix.ECONNREFUSED:
		return nil, ErrNoDaemon
	case unix.EPERM, unix.EACCES, unix.EOPNOTSUPP, unix.EAFNOSUPPORT:
		return nil, fmt.Errorf(
			"a sandbox forbids the Unix socket %s (%w); allow it with sandbox.network.allowAllUnixSockets "+
				"in Claude Code, sandbox_workspace_write.network_access in Codex, or --protocol=unix,inet,inet6 in firejail",
			path,
			err,
		)
	default:
		return nil, fmt.Errorf("cannot connect to %s: %w", path, err)
	}
	if check != nil {
		if err := check(fd, path); err != nil {
			_ = unix.Close(fd)
			return nil, err
		}
	}
	return &Client{Conn: NewConn(wrap(fd, path))}, nil
}

// expectHello spares the daemon's own spelling the decoder, whose first use of a struct is slow.
func (c *Client) expectHello() (hello Hello, err error) {
	frame, err := c.Receive()
	if err != nil {
		return hello, err
	}
	CloseFiles(frame.Files)
	rest, starts := bytes.CutPrefix(frame.Body, []byte(`{"version":1,"nonce":"`))
	encoded, ends := bytes.CutSuffix(rest, []byte(`"}`))
	if nonce, err := base64.StdEncoding.AppendDecode(nil, encoded); err == nil && starts && ends && frame.Is(hello) {
		return Hello{Version: 1, Nonce: nonce}, nil
	}
	err = frame.Decode(&hello)
	return hello, err
}

// Request sends the connection's request, signed if this is a session socket.
func (c *Client) Request(m Message, files ...*os.File) error {
	payload, err := encode(m)
	if err != nil {
		return err
	}
	if c.key != nil {
		payload = sign(*c.key, c.nonce, payload)
	}
	return c.send(payload, files)
}

// Call sends the request and reads the answer into reply. Notices that come
// first are printed on stderr.
func (c *Client) Call(request, reply Message, files ...*os.File) ([]*os.File, error) {
	// A daemon that hung up in mid-request may have said why.
	if err := c.Request(request, files...); err != nil && err != unix.EPIPE && err != unix.ECONNRESET {
		return nil, err
	}
	for {
		f, err := c.Receive()
		if err != nil {
			return nil, fmt.Errorf("lost the connection to the daemon: %w", err)
		}
		if notice := new(Notice); f.Is(notice) && f.Decode(notice) == nil {
			fmt.Fprintln(os.Stderr, "clawagent:", notice.Message)
			continue
		}
		if err := f.Decode(reply); err != nil {
			CloseFiles(f.Files)
			return nil, err
		}
		return f.Files, nil
	}
}
