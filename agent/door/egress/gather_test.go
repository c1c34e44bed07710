package egress

import (
	"bytes"
	"io"
	"testing"
)

func TestGatheredWritesArriveInOrderAndWithoutMoreToFollow(t *testing.T) {
	reader, writer := io.Pipe()
	s := &Socket{out: gatherer{to: writer}}
	want := bytes.Repeat([]byte("0123456789abcdef+"), 40_000)
	stop := s.Gather()
	go func() {
		for rest := want; len(rest) > 0; rest = rest[1000:] {
			_, _ = s.Write(rest[:1000])
		}
	}()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(reader, got); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("the bytes differ, or %v", err)
	}

	_ = reader.Close()
	_, _ = s.Write([]byte("lost"))
	stop()
	if _, err := s.Write([]byte("next")); err == nil {
		t.Error("a failed write went unreported")
	}
}
