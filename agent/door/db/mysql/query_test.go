package mysql

import (
	"net"
	"slices"
	"testing"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/door/db"
)

// serverUpFor lets anyone in, and reports the statements other than that which asks for its uptime.
func serverUpFor(t *testing.T, seconds string) (db.Server, chan string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	statements := make(chan string, 8)
	serve := func(conn net.Conn) {
		defer conn.Close()
		const ok, end = "\x00\x00\x00\x02\x00\x00\x00", "\xfe\x00\x00\x02\x00"
		client := exchange{from: conn, to: conn}
		_ = client.write(greeting{nonce: make([]byte, nonceSize), capabilities: offered, plugin: nativePassword}.encode())
		_, _ = client.read()
		_ = client.write([]byte(ok))
		request, _ := client.read()
		if string(request) == "\x03SHOW GLOBAL STATUS LIKE 'Uptime'" {
			_, _ = conn.Write(encode(1, "\x02", "name", "value", end, "\x06Uptime"+string(rune(len(seconds)))+seconds, end))
		} else {
			statements <- string(request)
			_ = client.write([]byte(ok))
		}
		_, _ = client.read()
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return db.Server{Database: config.Database{Type: config.MySQL, Address: listener.Addr().String(), TLS: "off"}}, statements
}

func TestAnIDFromBeforeTheServersRestartIsNotKilled(t *testing.T) {
	key := db.CancelKey{ID: 7, Opened: time.Now().Add(-time.Hour)}
	for uptime, want := range map[string][]string{"7200": {"\x03KILL CONNECTION 7"}, "3500": nil, "0": nil, "unknown": nil} {
		server, statements := serverUpFor(t, uptime)
		err := Protocol{}.Cancel(t.Context(), server, key, func() (string, error) { return "made-up", nil })
		var got []string
		for len(statements) > 0 {
			got = append(got, <-statements)
		}
		if !slices.Equal(got, want) || (err != nil) != (uptime == "unknown") {
			t.Errorf("up for %s seconds, the server got %q: %v", uptime, got, err)
		}
	}
}
