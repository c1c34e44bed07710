package proto

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"clawagent/internal/sys"
)

func pair(t *testing.T) (a, b *Conn) {
	t.Helper()
	a, other, err := Pair()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = a.Close(), other.Close() })
	return a, NewConn(other)
}

func TestAnyBytesCrossTheWire(t *testing.T) {
	a, b := pair(t)
	sent := Exec{Tool: "gh", Args: Words{"", "\xff\n", strings.Repeat("x", 1<<20)}, Dir: []byte("/\xfe")}
	go func() { _ = a.Send(sent, os.Stdin, os.Stderr) }()
	var got Exec
	files, err := b.Expect(&got)
	defer CloseFiles(files)
	if err != nil || len(files) != 2 || !slices.Equal(got.Args, sent.Args) || !bytes.Equal(got.Dir, sent.Dir) {
		t.Fatalf("got %d files, %d arguments, %v", len(files), len(got.Args), err)
	}
	if a.Send(Exec{Args: Words{"a\x00b"}}) == nil {
		t.Error("a NUL was sent")
	}
}

func TestLimits(t *testing.T) {
	a, b := pair(t)
	if err := a.Send(Notice{strings.Repeat("x", MaxFrame)}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a large frame: %v", err)
	}
	// Descriptors count across the pieces of one frame.
	many := slices.Repeat([]*os.File{os.Stdin}, MaxFiles)
	before, _ := os.ReadDir("/proc/self/fd")
	_, _ = a.Write([]byte{0, 0, 1, 0})
	_, _ = a.Send(Done{}, many...), a.Send(Done{}, many...)
	if _, err := b.Receive(); !errors.Is(err, ErrTooLarge) {
		t.Errorf("many descriptors: %v", err)
	}
	if after, _ := os.ReadDir("/proc/self/fd"); len(after) != len(before) {
		t.Errorf("%d descriptors leaked", len(after)-len(before))
	}
}

func TestToken(t *testing.T) {
	token := NewToken("abc", [32]byte{1})
	// Other clients and stored sessions depend on this value.
	if got := fmt.Sprintf("%x", token.Derive("request")); got != "5eb3f721afaac91523b39858ef1bdc257258e513e4eefd1f64ac15055da14235" {
		t.Errorf("the request key is %s", got)
	}
	text := fmt.Sprintf("%v %s %+v %#v %#v", token, &token, token, token, struct{ t Token }{token})
	if strings.Contains(text, strings.Repeat("0", 20)) { // the key has more zeros than any address
		t.Errorf("the token prints as %s", text)
	}
	sealed, _ := token.File()
	defer sealed.Close()
	if got, err := ReadToken(sys.Descriptor(sealed)); err != nil || got != token || got.Session() != "abc" {
		t.Errorf("the token did not come back: %v", err)
	}
	plain, _ := os.Create(t.TempDir() + "/token")
	defer plain.Close()
	_, _ = plain.WriteString(token.text())
	if _, err := ReadToken(sys.Descriptor(plain)); err == nil {
		t.Error("a plain file was read as a token")
	}
}

func FuzzReceive(f *testing.F) {
	token, nonce := NewToken("abc", [32]byte{}), []byte("nonce")
	const honest = "exec\n{\"tool\":\"gh\",\"args\":\"YQA=\"}"
	for _, payload := range [][]byte{[]byte(honest), token.sign(nonce, []byte(honest)), []byte("signed\nshort"), []byte("error\n{}"), nil} {
		f.Add(append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...))
	}
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		a, b := pair(t)
		go func() {
			_, _ = a.Write(stream)
			_ = a.Close()
		}()
		for {
			frame, err := b.Receive()
			if err != nil {
				return
			}
			var m Exec
			if frame.Decode(&m) == nil && strings.Contains(strings.Join(m.Args, ""), "\x00") {
				t.Error("an argument holds a NUL")
			}
			if inner, err := token.Verify(nonce, frame); err == nil && inner.Kind+"\n"+string(inner.Body) != honest {
				t.Errorf("a forged request passed: %q", inner.Body)
			}
		}
	})
}
