package proto

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unique"

	"golang.org/x/sys/unix"
)

// TokenFD is the descriptor on which a session's command inherits its token.
const TokenFD = 200

const (
	tokenPrefix = "claw_"
	allSeals    = unix.F_SEAL_SEAL | unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_WRITE
)

// A Token is a session's secret. It formats as a mask, so it cannot be logged by accident.
type Token struct {
	// fmt prints the fields of a token that is itself an unexported field. Of a handle it prints only an address.
	secret unique.Handle[string]
}

func (t Token) text() string {
	if t == (Token{}) {
		return ""
	}
	return t.secret.Value()
}

// NewToken makes the token of a session from 256 random bits.
func NewToken(session string, random [32]byte) Token {
	return Token{unique.Make(tokenPrefix + session + "_" + hex.EncodeToString(random[:]))}
}

func (Token) String() string { return tokenPrefix + "[REDACTED]" }

// Format implements fmt.Formatter, so that no verb shows the secret.
func (t Token) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, t.String()) }

// Session returns the id of the session that the token belongs to.
func (t Token) Session() string {
	id, _, _ := strings.Cut(strings.TrimPrefix(t.text(), tokenPrefix), "_")
	return id
}

// Derive returns 32 bytes for one purpose. They cannot be turned back into the token.
func (t Token) Derive(purpose string) []byte { return derive(t.text(), purpose) }

func derive(token, purpose string) []byte {
	key, err := hkdf.Key(sha256.New, []byte(token), nil, "clawagent "+purpose, sha256.Size)
	if err != nil {
		panic(err) // only for a length that is out of range
	}
	return key
}

// File returns the token in a sealed memory file.
func (t Token) File() (*os.File, error) { return Seal("claw-token", strings.NewReader(t.text())) }

// ReadToken reads a token from a descriptor. Hosts reuse descriptor numbers,
// so anything but a sealed memory file is left unread.
func ReadToken(fd int) (Token, error) {
	text, err := readToken(fd)
	if err != nil {
		return Token{}, err
	}
	return Token{unique.Make(text)}, nil
}

func readToken(fd int) (string, error) {
	if seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0); err == nil && seals&allSeals == allSeals {
		var buf [128]byte
		if n, err := unix.Pread(fd, buf[:], 0); err == nil && strings.HasPrefix(string(buf[:n]), tokenPrefix) {
			return string(buf[:n]), nil
		}
	}
	return "", errors.New("the descriptor holds no token")
}

// Seal copies r to a memory file that nobody can change, not even through /proc.
func Seal(name string, r io.Reader) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	f := os.NewFile(uintptr(fd), name)
	if _, err = io.Copy(f, r); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, allSeals)
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

const signedKind = "signed"

// requestKey returns what a token's requests are signed with.
func requestKey(token string) []byte { return derive(token, "request") }

func proof(key, nonce, payload []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(nonce)
	mac.Write(payload)
	return mac.Sum(nil)
}

func sign(key, nonce, payload []byte) []byte {
	return slices.Concat([]byte(signedKind+"\n"), proof(key, nonce, payload), payload)
}

// Verify returns the request inside a signed frame, if t signed it for this nonce.
func (t Token) Verify(nonce []byte, f Frame) (Frame, error) {
	if f.Kind != signedKind || len(f.Body) < sha256.Size ||
		!hmac.Equal(f.Body[:sha256.Size], proof(requestKey(t.text()), nonce, f.Body[sha256.Size:])) {
		return Frame{}, ErrBadProof
	}
	inner, err := split(f.Body[sha256.Size:])
	inner.Files = f.Files
	return inner, err
}
