package hook

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"clawagent/proto"

	"golang.org/x/sys/unix"
)

func TestALargeFrameGoesThroughASocketOrMeetsItsDeadline(t *testing.T) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	until := time.Now().Add(time.Minute)
	ours := proto.NewConn(socket{fds[0], &until})
	defer ours.Close()
	theirs := proto.NewConn(os.NewFile(uintptr(fds[1]), "socket"))
	defer theirs.Close()
	go func() {
		var heard proto.Notice
		_, _ = theirs.Expect(&heard)
		_ = theirs.Send(heard)
	}()
	sent := proto.Notice{Message: strings.Repeat("a", 3<<20)}
	if err := ours.Send(sent); err != nil {
		t.Fatal(err)
	}
	var echo proto.Notice
	if _, err := ours.Expect(&echo); err != nil || echo != sent {
		t.Fatalf("%d bytes came back: %v", len(echo.Message), err)
	}

	until = time.Now().Add(50 * time.Millisecond)
	if err := ours.Send(sent); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a frame that nobody reads ended in %v", err)
	}
}
