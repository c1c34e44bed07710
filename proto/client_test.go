package proto

import "testing"

func TestHelloIsReadInAnySpelling(t *testing.T) {
	for payload, want := range map[string]Hello{
		"hello\n" + `{"version":1,"nonce":"YWI/"}`:            {Version: 1, Nonce: []byte("ab?")},
		"hello\n" + `{"version":1,"nonce":"YWI\/"}`:           {Version: 1, Nonce: []byte("ab?")},
		"hello\n" + `{"version":1,"nonce":"YWI/","new":"Yg"}`: {Version: 1, Nonce: []byte("ab?")},
		"hello\n" + `{"nonce":"YWI/", "version":2}`:           {Version: 2, Nonce: []byte("ab?")},
		"done\n" + `{"version":1,"nonce":"YWI/"}`:             {},
	} {
		daemon, conn := pair(t)
		if err := daemon.send([]byte(payload), nil); err != nil {
			t.Fatal(err)
		}
		got, err := (&Client{Conn: conn}).expectHello()
		if got.Version != want.Version || string(got.Nonce) != string(want.Nonce) || (err != nil) != (want.Version == 0) {
			t.Errorf("%q became %v, %v", payload, got, err)
		}
	}
}
