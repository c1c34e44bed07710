package postgres

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"clawagent/agent/door/db"
	"clawagent/internal/redact"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	headSize = 5 // a message's kind and length
	// maxPrepared is how many prepared statements' texts are kept for the log.
	maxPrepared = 256
)

var errMalformed = errors.New("a malformed message")

// A relay implements db.Relay.
type relay struct {
	db.Client
	backend *backend

	// owed counts the ReadyForQuery messages to come, and unsynced is set while more has been sent since.
	owed     atomic.Int64
	unsynced atomic.Bool

	prepared map[string]string // each statement's text for the log, by name
	fresh    *string           // the name of a statement that was checked and is not yet bound
}

func peekHead(from *bufio.Reader) (kind byte, bodySize int, err error) {
	head, err := from.Peek(headSize)
	if err != nil {
		return 0, 0, err
	}
	size := int(int32(binary.BigEndian.Uint32(head[1:])))
	if size < 4 {
		return 0, 0, errMalformed
	}
	return head[0], size - 4, nil
}

// Request implements db.Relay. All but the text of statements streams through.
func (r *relay) Request(to *bufio.Writer) error {
	kind, size, err := peekHead(r.FromClient)
	if err != nil {
		return err
	}
	switch kind {
	case 'Q', 'F', 'S': // Query, FunctionCall, Sync
		r.owed.Add(1)
		r.unsynced.Store(false)
		r.fresh = nil
	case 'P', 'B', 'E': // Parse, Bind, Execute
		r.unsynced.Store(true)
	}
	var standIn pgproto3.Message
	switch kind {
	case 'Q', 'P':
		return r.statement(to, kind, size)
	case 'B':
		standIn, err = r.bind(size)
	case 'F':
		standIn, err = r.functionCall(size)
	}
	if err != nil {
		return err
	}
	if standIn == nil {
		return db.Copy(to, r.FromClient, headSize+size)
	}
	if _, err := r.FromClient.Discard(headSize + size); err != nil {
		return err
	}
	return write(to, standIn)
}

// statement passes on a Query or a Parse.
func (r *relay) statement(to *bufio.Writer, kind byte, size int) error {
	message, err := r.ReadWhole(headSize + size)
	if err != nil {
		return err
	}
	rest := message[headSize:]
	var name []byte
	if kind == 'P' {
		name, rest, _ = bytes.Cut(rest, []byte{0})
	}
	text, _, ok := bytes.Cut(rest, []byte{0})
	if !ok {
		return errMalformed
	}
	statement := db.ReadSQL(r.Context(), string(text), db.PostgresSQL)
	standIn := r.Check(statement)
	switch {
	case standIn != "" && kind == 'Q':
		return write(to, &pgproto3.Query{String: standIn})
	case standIn != "":
		r.fresh = nil
		return write(to, &pgproto3.Parse{Name: string(name), Query: standIn})
	case kind == 'P':
		r.remember(name, statement.Text)
	}
	_, err = to.Write(message)
	return err
}

// remember keeps a statement's text. A name that is prepared twice may be either on the server, and keeps none.
func (r *relay) remember(fullName []byte, text string) {
	name := string(fullName[:min(len(fullName), 64)])
	if len(r.prepared) >= maxPrepared {
		clear(r.prepared)
	}
	text = r.Shorten(text)
	if earlier, known := r.prepared[name]; known && name != "" && earlier != text {
		text = ""
	}
	r.prepared[name] = text
	r.fresh = &name
}

// bind checks each use of a prepared statement but the one that comes with its Parse.
func (r *relay) bind(size int) (standIn pgproto3.Message, err error) {
	start, err := r.FromClient.Peek(headSize + min(size, 1024))
	if err != nil {
		return nil, err
	}
	_, rest, _ := bytes.Cut(start[headSize:], []byte{0})
	fullName, _, _ := bytes.Cut(rest, []byte{0})
	name := string(fullName[:min(len(fullName), 64)])
	fresh := r.fresh != nil && *r.fresh == name
	r.fresh = nil
	if fresh {
		return nil, nil
	}
	text := r.prepared[name]
	if text == "" {
		text = fmt.Sprintf("the prepared statement %q", name)
	}
	if word := r.Check(db.Statement{Text: text}); word != "" {
		return &pgproto3.Parse{Name: word, Query: word}, nil
	}
	return nil, nil
}

// functionCall checks the old way to call a function, which libpq still uses for large objects.
func (r *relay) functionCall(size int) (standIn pgproto3.Message, err error) {
	if size < 4 {
		return nil, errMalformed
	}
	start, err := r.FromClient.Peek(headSize + 4)
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf("a call of the function with OID %d", binary.BigEndian.Uint32(start[headSize:]))
	if word := r.Check(db.Statement{Text: text}); word != "" {
		return &pgproto3.Query{String: word}, nil
	}
	return nil, nil
}

// Reply implements db.Relay.
func (r *relay) Reply(from *bufio.Reader, scrubbed *redact.FixedWriter) error {
	kind, size, err := peekHead(from)
	if err != nil {
		return err
	}
	if kind == 'Z' {
		r.owed.Add(-1)
	}
	if kind == 'E' && headSize+size <= from.Size() {
		message, err := from.Peek(headSize + size)
		if err != nil {
			return err
		}
		if reason, ours := r.Explain(message); ours {
			_, _ = from.Discard(len(message))
			return write(r.ToClient, errorResponse("ERROR", notPermitted, reason))
		}
	}
	if err := db.Copy(r.ToClient, from, headSize); err != nil {
		return err
	}
	return db.Scrub(scrubbed, from, size)
}

// Farewell implements db.Relay.
func (r *relay) Farewell(reason string) {
	_ = write(r.ToClient, errorResponse("FATAL", notPermitted, reason))
}

// Cancel implements db.Relay.
func (r *relay) Cancel(ctx context.Context) {
	if r.owed.Load() > 0 || r.unsynced.Load() {
		_ = cancel(ctx, r.backend.server, r.backend.key())
	}
}
