package egress

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net"
	"testing"
)

func TestSharedWritesArriveWholeAndInOrder(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	var want, got bytes.Buffer
	s := &sharer{to: &got}
	s.gauge.Shared()
	for range 2000 {
		p := make([]byte, 1<<(random.Uint64()%15))
		_, _ = random.Read(p)
		want.Write(p)
		if n, err := s.Write(p); n != len(p) || err != nil {
			t.Fatal(n, err)
		}
		clear(p) // the caller may use it again
	}
	s.sendSoon()
	if !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Error("the bytes differ")
	}
}

func TestAHeldWriteGoesOutByItselfAndItsFailureIsReported(t *testing.T) {
	sent := make(chan string)
	s := &sharer{to: WriterFunc(func(p []byte) (int, error) {
		sent <- string(p)
		return 0, net.ErrClosed
	})}
	s.gauge.Shared()
	if _, err := s.Write([]byte("first")); err != nil || <-sent != "first" {
		t.Fatal(err)
	}
	if _, err := s.Write([]byte("second")); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
