package mysql

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"clawagent/agent/door/db"
	"clawagent/agent/door/db/dbtest"
)

const comChangeUser = 0x11

func encode(sequence byte, payloads ...string) []byte {
	var text bytes.Buffer
	for _, payload := range payloads {
		_ = writePacket(&text, sequence, []byte(payload))
	}
	return text.Bytes()
}

// The server gets no refused statement and no change of user. The client gets the server's own bytes.
func FuzzRelay(f *testing.F) {
	replies := encode(1, "\x00\x07\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00", string(notPermitted.packet("no")))
	for _, text := range []string{"select 1", "select " + dbtest.Refused} {
		f.Add(encode(0, "\x03"+text, "\x16"+text, "\x17\x07\x00\x00\x00", "\x11root\x00", "\x02app", "\x0e"), replies)
	}
	newRelay := func(c db.Client) db.Relay {
		return &relay{Client: c, backend: &backend{}, prepared: map[uint32]string{}}
	}
	f.Fuzz(func(t *testing.T, requests, replies []byte) {
		toServer, toClient := dbtest.Run(newRelay, requests, replies)
		if !bytes.HasPrefix(replies, toClient) {
			t.Errorf("the client got %q", toClient)
		}
		server := exchange{from: bytes.NewReader(toServer)}
		for {
			payload, err := server.read()
			if err != nil {
				return
			}
			isStatement := slices.Contains([]byte{comQuery, comPrepare}, payload[0])
			refused := strings.Contains(db.ReadSQL(t.Context(), string(payload[1:]), db.MySQL).Text, dbtest.Refused)
			if isStatement && refused || payload[0] == comChangeUser {
				t.Fatalf("the server got %q", payload)
			}
		}
	})
}

func TestUseNamesItsDatabaseOrIsForbidden(t *testing.T) {
	for text, want := range map[string]string{
		"use app": "app", " USE`a b` ;": "a b", "use имя": "имя", "use \xd4\xc5": "\xd4\xc5",
		"use app; use other": "", "use `app`; use `other`": "", "select 1; use other": "", "/**/ use other": "",
	} {
		var got db.Statement
		dbtest.Run(func(c db.Client) db.Relay {
			r := &relay{Client: c}
			got = r.read(text)
			return r
		}, nil, nil)
		if got.Chosen != want || (got.Forbidden != "") != (want == "") {
			t.Errorf("%q is read as %+v", text, got)
		}
	}
}
