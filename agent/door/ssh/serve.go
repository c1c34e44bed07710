// Package ssh is the door behind a session's SSH_AUTH_SOCK. It lists
// the session's keys and signs with them, and does nothing else.
package ssh

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"clawagent/agent/audit"
	"clawagent/agent/policy"
	"clawagent/agent/session"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

const (
	maxMessage = 256 << 10 // as in OpenSSH's agent
)

// The agent protocol's message numbers.
const (
	msgFailure   = 5
	msgList      = 11
	msgSign      = 13
	msgExtension = 27
)

var (
	errTooLarge = fmt.Errorf("an SSH agent request must be from 1 byte to %d KiB; sign a digest, as ssh-keygen does",
		maxMessage>>10)
	errReadOnly = errors.New(
		"a session's SSH agent only lists keys and signs; the user can add a key under ssh in the profile",
	)
	// errRefused stands in for the reason, which the protocol cannot carry.
	errRefused = errors.New("refused; the audit log says why")
)

// An Attachment serves one session.
type Attachment struct {
	Policy  *policy.Policy
	Session *session.Session
	// UserAgent is the socket of the user's own agent, or "".
	UserAgent string
	// Locked reports whether secrets are refused. The policy knows that only of credentials.
	Locked func() bool
}

// A client is one connection. Its requests are served one at a time.
type client struct {
	*Attachment
	ctx   context.Context // ends with the session, or when the caller hangs up
	pid   int
	binds binds
	keys  []key // as last listed
}

// Serve answers a process inside the session until it hangs up or the session ends.
func (a *Attachment) Serve(conn io.ReadWriteCloser, pid int) {
	ctx, cancel := context.WithCancel(a.Session.Context())
	c := &client{Attachment: a, ctx: ctx, pid: pid}
	defer cancel()
	defer a.Policy.Recover(a.Session)
	done, err := a.Session.Begin(a.Session.Limits.SSHConnections)
	if err != nil {
		c.refuse("connection", err)
		return
	}
	defer done()
	defer conn.Close()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	// Reading goes on during a request, so that a caller who gives up withdraws its question to the user.
	messages := make(chan []byte)
	go func() {
		defer a.Policy.Recover(a.Session)
		defer close(messages)
		defer cancel()
		for {
			message, err := readMessage(conn)
			if errors.Is(err, errTooLarge) {
				c.refuse("request", err)
			}
			if err != nil {
				return
			}
			select {
			case messages <- message:
			case <-ctx.Done():
				return
			}
		}
	}()
	for message := range messages {
		switch message[4] {
		case msgList, msgSign, msgExtension:
			_ = agent.ServeAgent(c, struct {
				io.Reader
				io.Writer
			}{bytes.NewReader(message), conn})
		default: // not even parsed
			c.refuse(fmt.Sprintf("request of type %d", message[4]), errReadOnly)
			_, _ = conn.Write([]byte{0, 0, 0, 1, msgFailure})
		}
	}
}

// readMessage returns a message with its length in front. The library's own limit is 16 MiB.
func readMessage(r io.Reader) ([]byte, error) {
	head := make([]byte, 4)
	if _, err := io.ReadFull(r, head); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head)
	if size == 0 || size > maxMessage {
		return nil, errTooLarge
	}
	message := slices.Concat(head, make([]byte, size))
	_, err := io.ReadFull(r, message[4:])
	return message, err
}

func (c *client) record(summary string) audit.Record {
	return audit.Record{Kind: audit.SSH, Summary: summary, CallerPID: c.pid}
}

func (c *client) refuse(what string, cause error) {
	_ = c.Policy.Refuse(c.Session, c.record("SSH agent "+what), cause)
}

// Extension implements agent.ExtendedAgent.
func (c *client) Extension(name string, contents []byte) ([]byte, error) {
	if name != bindExtension {
		return nil, agent.ErrExtensionUnsupported
	}
	err := c.binds.add(contents)
	if err != nil {
		c.refuse(bindExtension, err)
	}
	return nil, err
}

// The rest of agent.ExtendedAgent, which Serve never lets a request reach.

func (*client) Sign(ssh.PublicKey, []byte) (*ssh.Signature, error) { return nil, errReadOnly }
func (*client) Signers() ([]ssh.Signer, error)                     { return nil, errReadOnly }
func (*client) Add(agent.AddedKey) error                           { return errReadOnly }
func (*client) Remove(ssh.PublicKey) error                         { return errReadOnly }
func (*client) RemoveAll() error                                   { return errReadOnly }
func (*client) Lock([]byte) error                                  { return errReadOnly }
func (*client) Unlock([]byte) error                                { return errReadOnly }
