package mysql

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"clawagent/agent/door/db"
)

const (
	headSize = 4 // a packet's length and sequence number
	// fullPacket is the length of a packet that the next one continues.
	fullPacket = 1<<24 - 1
)

// The first byte of a server's packet.
const (
	okPacket     = 0x00
	moreData     = 0x01
	switchPacket = 0xfe
	errorPacket  = 0xff
)

var errMalformed = errors.New("a malformed packet")

func parseHead(head []byte) (size int, sequence byte) {
	return int(head[0]) | int(head[1])<<8 | int(head[2])<<16, head[3]
}

func peekHead(from *bufio.Reader) (size int, sequence byte, err error) {
	head, err := from.Peek(headSize)
	if err != nil {
		return 0, 0, err
	}
	size, sequence = parseHead(head)
	return size, sequence, nil
}

func writePacket(to io.Writer, sequence byte, payload []byte) error {
	size := len(payload)
	_, err := to.Write(append([]byte{byte(size), byte(size >> 8), byte(size >> 16), sequence}, payload...))
	return err
}

// An exchange carries the small packets of a login, and keeps their sequence. It never reads ahead.
type exchange struct {
	from io.Reader
	to   io.Writer
	next byte
}

func (e *exchange) read() ([]byte, error) {
	var head [headSize]byte
	if _, err := io.ReadFull(e.from, head[:]); err != nil {
		return nil, err
	}
	size, sequence := parseHead(head[:])
	if size > db.MaxLogin {
		return nil, errMalformed
	}
	e.next = sequence + 1
	payload := make([]byte, size)
	_, err := io.ReadFull(e.from, payload)
	return payload, err
}

func (e *exchange) write(payload []byte) error {
	e.next++
	return writePacket(e.to, e.next-1, payload)
}

// reply reads a server's packet, which is never empty. An error packet becomes an error.
func (e *exchange) reply() ([]byte, error) {
	payload, err := e.read()
	switch {
	case err != nil:
		return nil, err
	case len(payload) == 0:
		return nil, errMalformed
	case payload[0] != errorPacket:
		return payload, nil
	}
	f := fields{rest: payload}
	f.take(1)
	code := f.uint16()
	if len(f.rest) > 0 && f.rest[0] == '#' {
		f.take(6)
	}
	return nil, &serverError{code, string(f.rest)}
}

type serverError struct {
	code    uint16
	message string
}

func (e *serverError) Error() string { return fmt.Sprintf("the server said: %s", e.message) }

// The numbers and SQLSTATE codes of our own errors.
var (
	accessDenied = errorKind{1045, "28000"}
	notPermitted = errorKind{1227, "42000"}
)

type errorKind struct {
	number uint16
	state  string
}

func (k errorKind) packet(message string) []byte {
	return append(binary.LittleEndian.AppendUint16([]byte{errorPacket}, k.number), "#"+k.state+message...)
}

// fields takes a payload apart. Past its end it gives zeros, and notes that.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) take(n int) []byte {
	if n > len(f.rest) {
		f.short = true
		f.rest = nil
		return make([]byte, n)
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *fields) byte() byte     { return f.take(1)[0] }
func (f *fields) uint16() uint16 { return binary.LittleEndian.Uint16(f.take(2)) }
func (f *fields) uint32() uint32 { return binary.LittleEndian.Uint32(f.take(4)) }

// text reads up to a NUL, or to the end.
func (f *fields) text() string {
	var text []byte
	text, f.rest, _ = bytes.Cut(f.rest, []byte{0})
	return string(text)
}
