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

	"clawagent/internal/sys"

	"golang.org/x/sys/unix"
)

// TokenFD is the descriptor on which a session's command inherits its token.
const TokenFD = 200

const tokenPrefix = "claw_"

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
func (t Token) Derive(purpose string) []byte {
	key, err := hkdf.Key(sha256.New, []byte(t.text()), nil, "clawagent "+purpose, sha256.Size)
	if err != nil {
		panic(err) // only for a length that is out of range
	}
	return key
}

// File returns the token in a sealed memory file.
func (t Token) File() (*os.File, error) { return sys.Seal("claw-token", strings.NewReader(t.text())) }

// ReadToken reads a token from a descriptor. Hosts reuse descriptor numbers,
// so anything but a sealed memory file is left unread.
func ReadToken(fd int) (Token, error) {
	if sys.IsSealed(fd) {
		var buf [128]byte
		if n, err := unix.Pread(fd, buf[:], 0); err == nil && strings.HasPrefix(string(buf[:n]), tokenPrefix) {
			return Token{unique.Make(string(buf[:n]))}, nil
		}
	}
	return Token{}, errors.New("the descriptor holds no token")
}

const signedKind = "signed"

func (t Token) proof(nonce, payload []byte) []byte {
	mac := hmac.New(sha256.New, t.Derive("request"))
	mac.Write(nonce)
	mac.Write(payload)
	return mac.Sum(nil)
}

func (t Token) sign(nonce, payload []byte) []byte {
	return slices.Concat([]byte(signedKind+"\n"), t.proof(nonce, payload), payload)
}

// Verify returns the request inside a signed frame, if t signed it for this nonce.
func (t Token) Verify(nonce []byte, f Frame) (Frame, error) {
	if f.Kind != signedKind || len(f.Body) < sha256.Size ||
		!hmac.Equal(f.Body[:sha256.Size], t.proof(nonce, f.Body[sha256.Size:])) {
		return Frame{}, ErrBadProof
	}
	inner, err := split(f.Body[sha256.Size:])
	inner.Files = f.Files
	return inner, err
}
