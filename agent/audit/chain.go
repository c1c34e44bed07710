package audit

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"clawagent/agent/config"
	"clawagent/internal/atomicfile"
)

const version = 1

// Files are the places of one log.
type Files struct {
	Log  string
	Head string // the last record's seq and MAC, so that a cut tail shows
	Key  string
}

// UserFiles returns the places of the user's log.
func UserFiles() Files {
	return Files{config.StateDir() + "/audit.jsonl", config.StateDir() + "/audit.head", config.DataDir() + "/audit.key"}
}

func (f Files) empty() bool {
	info, err := os.Stat(f.Log)
	return (err != nil || info.Size() == 0) && len(f.parts()) == 0
}

// A key makes MACs. It is for one goroutine at a time.
type key struct {
	secret []byte
	mac    hash.Hash
}

func newKey(secret []byte) key { return key{secret, hmac.New(sha256.New, secret)} }

const keyFormat = "clawagent-audit-key 1 %x\n"

func readKey(path string) (key, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return key{}, err
	}
	var secret []byte
	if _, err := fmt.Sscanf(string(text), keyFormat, &secret); err != nil || len(secret) != sha256.Size {
		return key{}, fmt.Errorf("%s is not an audit key; restore it from a backup", path)
	}
	return newKey(secret), nil
}

// loadKey makes a key only for a log that has no records yet.
func (f Files) loadKey() (key, error) {
	k, err := readKey(f.Key)
	if !errors.Is(err, fs.ErrNotExist) {
		return k, err
	}
	if !f.empty() {
		return key{}, fmt.Errorf("the audit key %s is missing; restore it, or move %s aside to start a new log",
			f.Key, filepath.Dir(f.Log)+"/audit*")
	}
	secret := make([]byte, sha256.Size)
	_, _ = rand.Read(secret)
	return newKey(secret), atomicfile.Write(f.Key, fmt.Appendf(nil, keyFormat, secret))
}

// A link is a place in the chain: a record's number and MAC. The zero link comes before the first.
type link struct {
	seq uint64
	mac [sha256.Size]byte
}

func (k key) sum(previous, text []byte) (sum [sha256.Size]byte) {
	k.mac.Reset()
	k.mac.Write(previous)
	k.mac.Write(text)
	k.mac.Sum(sum[:0])
	return sum
}

const macField = `,"mac":"`

// seal turns a JSON object into the line after previous.
func (k key) seal(previous link, object []byte) ([]byte, link) {
	body := object[:len(object)-1]
	next := link{previous.seq + 1, k.sum(previous.mac[:], body)}
	return next.end(body), next
}

// end finishes the line of the record at l.
func (l link) end(body []byte) []byte {
	return append(hex.AppendEncode(append(slices.Grow(body, 80), macField...), l.mac[:]), "\"}\n"...)
}

// follows reports whether line is the one that seal makes after previous.
func (k key) follows(previous link, line []byte) (link, bool) {
	i := bytes.LastIndex(line, []byte(macField))
	if i < 0 {
		return previous, false
	}
	want, next := k.seal(previous, append(line[:i:i], '}'))
	return next, hmac.Equal(want, line)
}

// A head is what the head file says: where the kept log starts, and a record that it reaches.
type head struct{ first, last link }

// The head has a fixed size, so that it can be rewritten in place on a full disk.
const headFormat = "clawagent-audit-head 1 %020d %x %020d %x"

func (k key) format(h head) []byte {
	text := fmt.Appendf(make([]byte, 0, 320), headFormat, h.first.seq, h.first.mac[:], h.last.seq, h.last.mac[:])
	sum := k.sum(nil, text)
	return append(hex.AppendEncode(append(text, ' '), sum[:]), '\n')
}

func (k key) parse(text []byte) (h head, ok bool) {
	var first, last []byte
	_, err := fmt.Sscanf(string(text), headFormat, &h.first.seq, &first, &h.last.seq, &last)
	copy(h.first.mac[:], first)
	copy(h.last.mac[:], last)
	return h, err == nil && hmac.Equal(k.format(h), text)
}
