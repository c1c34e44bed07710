package mysql

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"

	"clawagent/agent/door/db"
)

// A backend is a connection to the real server.
type backend struct {
	exchange
	conn     net.Conn
	server   db.Server
	greeting greeting
	opened   time.Time
	password string // kept for kill
}

// dial returns a connection that has been greeted.
func dial(ctx context.Context, server db.Server) (*backend, error) {
	conn, err := server.Dial(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	b := &backend{exchange: exchange{from: conn, to: conn}, conn: conn, server: server, opened: time.Now()}
	payload, err := b.reply()
	if err == nil {
		b.greeting, err = parseGreeting(payload)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return b, nil
}

// logIn logs in as the config's user, with the client's choice of all else. It returns the server's OK packet.
func (b *backend) logIn(ctx context.Context, client login, password string) ([]byte, error) {
	socket := b.conn
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	b.password = password
	l := client
	l.capabilities = client.capabilities&offered&b.greeting.capabilities&^withDatabase | required
	l.user = b.server.User
	l.database = b.server.Database.Database
	if l.database != "" {
		l.capabilities |= withDatabase
	}
	if b.server.VerifiesTLS() {
		l.capabilities |= useTLS
		if err := b.secure(ctx, l); err != nil {
			return nil, err
		}
	}
	l.plugin = usualPlugin(b.greeting.plugin)
	l.proof = prove(l.plugin, password, b.greeting.nonce)
	if err := b.write(l.encode()); err != nil {
		return nil, err
	}
	return b.authenticate(b.greeting.nonce)
}

func usualPlugin(plugin string) string {
	if plugin == cachingSHA2 {
		return plugin
	}
	return nativePassword
}

func (b *backend) secure(ctx context.Context, l login) error {
	if b.greeting.capabilities&useTLS == 0 {
		return db.ErrNoTLS
	}
	if err := b.write(l.start()); err != nil {
		return err
	}
	secured, err := b.server.Secure(ctx, b.conn)
	if err != nil {
		return err
	}
	b.conn = secured
	b.from = secured
	b.to = secured
	return nil
}

// What caching_sha2_password sends after a proof.
const (
	wantPublicKey = 2
	proofWasKnown = 3
	wantPassword  = 4
)

// authenticate answers the server until it lets us in.
func (b *backend) authenticate(nonce []byte) ([]byte, error) {
	private := b.server.VerifiesTLS() || b.server.IsSocket()
	for range 5 {
		payload, err := b.reply()
		if err != nil || payload[0] == okPacket {
			return payload, err
		}
		var answer []byte
		switch {
		case payload[0] == switchPacket:
			f := fields{rest: payload[1:]}
			plugin := f.text()
			nonce = f.take(nonceSize)
			answer, err = b.switchTo(plugin, nonce, private)
		case payload[0] != moreData:
			err = errMalformed
		case bytes.Equal(payload[1:], []byte{proofWasKnown}):
			continue
		case bytes.Equal(payload[1:], []byte{wantPassword}) && private:
			answer = []byte(b.password + "\x00")
		case bytes.Equal(payload[1:], []byte{wantPassword}):
			answer = []byte{wantPublicKey}
		default:
			answer, err = encrypt(b.password, nonce, payload[1:])
		}
		if err == nil {
			err = b.write(answer)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errMalformed
}

func (b *backend) switchTo(plugin string, nonce []byte, private bool) ([]byte, error) {
	switch {
	case plugin == nativePassword || plugin == cachingSHA2:
		return prove(plugin, b.password, nonce), nil
	case plugin == clearPassword && private:
		return []byte(b.password + "\x00"), nil
	}
	return nil, fmt.Errorf("the server wants the plugin %.64q; give the user %s or %s", plugin, cachingSHA2, nativePassword)
}

// encrypt seals the password for a server that has no TLS.
func encrypt(password string, nonce, keyPEM []byte) ([]byte, error) {
	var key *rsa.PublicKey
	if block, _ := pem.Decode(keyPEM); block != nil {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		key, _ = parsed.(*rsa.PublicKey)
	}
	if key == nil {
		return nil, errors.New("the server sent no RSA key to seal the password with; turn on TLS")
	}
	text := []byte(password + "\x00")
	for i := range text {
		text[i] ^= nonce[i%len(nonce)]
	}
	return rsa.EncryptOAEP(sha1.New(), rand.Reader, key, text, nil)
}
