package ssh

import (
	"bytes"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"
)

// The formats here are those of OpenSSH's PROTOCOL.agent, PROTOCOL and PROTOCOL.sshsig.
const (
	bindExtension   = "session-bind@openssh.com"
	hostboundMethod = "publickey-hostbound-v00@openssh.com"
	msgUserAuth     = 50
	maxBinds        = 16
	maxBind         = 16 << 10 // each is kept for as long as the connection
)

// binds is what a connection has proved about the servers it is used for.
type binds struct {
	hostKey   ssh.PublicKey // nil until the connection is bound
	sessionID []byte
	// relayed is set for good by any bind but a first, valid one for a login. A
	// broken bind counts: it may be the one that announces forwarding.
	relayed  bool
	messages [][]byte
}

type bindMessage struct {
	HostKey, SessionID, Signature []byte
	Forwarding                    bool
}

func (b *binds) add(message []byte) error {
	first := !b.relayed && b.hostKey == nil
	b.relayed = true
	if len(b.messages) == maxBinds {
		return fmt.Errorf("the agent was forwarded through more than %d servers; use fewer", maxBinds)
	} else if len(message) > maxBind {
		return fmt.Errorf("the server's proof of its host key is over the limit of %d KiB; give it a smaller certificate", maxBind>>10)
	}
	var m bindMessage
	var signature ssh.Signature
	if ssh.Unmarshal(message, &m) != nil || ssh.Unmarshal(m.Signature, &signature) != nil {
		return errors.New("the request is malformed; use OpenSSH 8.9 or later")
	}
	hostKey, err := ssh.ParsePublicKey(m.HostKey)
	if err == nil {
		err = hostKey.Verify(m.SessionID, &signature)
	}
	if err != nil {
		return fmt.Errorf("the server's proof of its host key does not hold (%w); check what you are connecting to",
			err)
	}
	b.hostKey = hostKey
	b.sessionID = m.SessionID
	b.messages = append(b.messages, message)
	b.relayed = !first || m.Forwarding
	return nil
}

// A login is what a client signs to log in.
type login struct {
	SessionID             []byte
	Type                  uint8
	User, Service, Method string
	Signed                bool
	Algorithm             string
	Key                   []byte
	Rest                  []byte `ssh:"rest"`
}

func parseLogin(data []byte) (l login, ok bool) {
	err := ssh.Unmarshal(data, &l)
	return l, err == nil && l.Type == msgUserAuth && l.Service == "ssh-connection" && l.Signed &&
		(l.Method == hostboundMethod || l.Method == "publickey" && len(l.Rest) == 0)
}

// cover returns why a login is not provably one to the bound server, or "".
func (b *binds) cover(l login, key ssh.PublicKey) string {
	switch {
	case b.hostKey == nil:
		return "the client did not say which server it is logging in to (" + bindExtension + "); use OpenSSH 8.9 or later"
	case !bytes.Equal(l.SessionID, b.sessionID), !bytes.Equal(l.Key, key.Marshal()),
		l.Method == hostboundMethod && !bytes.Equal(l.Rest, ssh.Marshal(struct{ HostKey []byte }{b.hostKey.Marshal()})):
		return "the login is not the one that the client announced; open a new agent connection for each"
	}
	return ""
}

// A digest is what `ssh-keygen -Y sign` signs.
type digest struct {
	Namespace, Reserved, Algorithm string
	Sum                            []byte
}

func parseDigest(data []byte) (d digest, ok bool) {
	rest, ok := bytes.CutPrefix(data, []byte("SSHSIG"))
	ok = ok && ssh.Unmarshal(rest, &d) == nil
	return d, ok && (d.Algorithm == "sha256" && len(d.Sum) == 32 || d.Algorithm == "sha512" && len(d.Sum) == 64)
}

// plain returns the key inside a certificate, or else the key itself.
func plain(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

// fingerprint is what `ssh-add -l` shows.
func fingerprint(key ssh.PublicKey) string {
	if parsed, err := ssh.ParsePublicKey(key.Marshal()); err == nil {
		key = plain(parsed)
	}
	return ssh.FingerprintSHA256(key)
}
