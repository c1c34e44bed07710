package postgres

import (
	"bytes"
	"strings"
	"testing"

	"clawagent/agent/door/db"
	"clawagent/agent/door/db/dbtest"

	"github.com/jackc/pgx/v5/pgproto3"
)

func encode(messages ...pgproto3.Message) []byte {
	var text bytes.Buffer
	for _, m := range messages {
		_ = write(&text, m)
	}
	return text.Bytes()
}

// As another parser reads it, the server gets no refused statement. The client gets the server's own bytes.
func FuzzRelay(f *testing.F) {
	replies := encode(&pgproto3.DataRow{Values: [][]byte{{'1'}}}, errorResponse("ERROR", "42601", "no"),
		&pgproto3.ReadyForQuery{TxStatus: 'I'})
	for _, text := range []string{"select 1", "select " + dbtest.Refused} {
		f.Add(encode(&pgproto3.Query{String: text}, &pgproto3.FunctionCall{Function: 952}), replies)
		f.Add(encode(&pgproto3.Parse{Name: "s", Query: text}, &pgproto3.Bind{PreparedStatement: "s"},
			&pgproto3.Execute{}, &pgproto3.Sync{}, &pgproto3.Bind{PreparedStatement: "s"}), replies)
	}
	newRelay := func(c db.Client) db.Relay { return &relay{Client: c, prepared: map[string]string{}} }
	f.Fuzz(func(t *testing.T, requests, replies []byte) {
		toServer, toClient := dbtest.Run(newRelay, requests, replies)
		if !bytes.HasPrefix(replies, toClient) {
			t.Errorf("the client got %q", toClient)
		}
		server := pgproto3.NewBackend(bytes.NewReader(toServer), nil)
		server.SetMaxBodyLen(1 << 17)
		for {
			message, err := server.Receive()
			if err != nil {
				return
			}
			var text string
			switch m := message.(type) {
			case *pgproto3.Query:
				text = m.String
			case *pgproto3.Parse:
				text = m.Query
			}
			if strings.Contains(db.ReadSQL(t.Context(), text, db.PostgresSQL).Text, dbtest.Refused) {
				t.Fatalf("the server got %q", text)
			}
		}
	})
}
