// Package dbtest runs a relay on bytes alone, for fuzzing.
package dbtest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"clawagent/agent/door/db"
	"clawagent/internal/redact"
)

// Refused is a word that no statement may have. StandIn is sent in the place of one that does.
const (
	Refused = "refused"
	StandIn = "stand_in"
)

type checker struct{ from io.Reader }

func (c checker) ReadWhole(size int) ([]byte, error) {
	if size > 1<<16 {
		return nil, errors.New("too large")
	}
	text := make([]byte, size)
	_, err := io.ReadFull(c.from, text)
	return text, err
}

func (checker) Check(s db.Statement) string {
	if s.Forbidden != "" || strings.Contains(s.Text, Refused) {
		return StandIn
	}
	return ""
}

func (checker) Context() context.Context      { return context.Background() }
func (checker) Shorten(text string) string    { return text }
func (checker) Explain([]byte) (string, bool) { return "", false }

// Run gives a relay what a client and a server have sent, and returns what it passes on to each.
func Run(newRelay func(db.Client) db.Relay, requests, replies []byte) (toServer, toClient []byte) {
	var server, client bytes.Buffer
	from := bufio.NewReader(bytes.NewReader(requests))
	c := db.Client{Checker: checker{from}, FromClient: from, ToClient: bufio.NewWriter(&client)}
	relay := newRelay(c)

	to := bufio.NewWriter(&server)
	for relay.Request(to) == nil {
	}
	_ = to.Flush()

	var secrets redact.Ledger
	fromServer, scrubbed := bufio.NewReader(bytes.NewReader(replies)), secrets.All().FixedWriter(c.ToClient)
	for relay.Reply(fromServer, scrubbed) == nil {
	}
	_ = c.ToClient.Flush()
	return server.Bytes(), client.Bytes()
}
