package hook

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"time"

	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// smallEvent is the size of most events that come before a call.
const smallEvent = 4 << 10

// A reading is the host's input, parsed. It has no event if the input broke off or came too late.
type reading struct {
	event *event
	err   error
}

// read returns by the call's deadline, whatever the input does.
func (c *call) read(in io.Reader) reading {
	start, whole := waiting(in)
	if whole {
		e, err := parse(c.Host, c.Event, start)
		return reading{e, err}
	}
	done := make(chan reading, 1)
	go func() { done <- c.readAll(io.MultiReader(bytes.NewReader(start), in)) }()
	select {
	case r := <-done:
		return r
	case <-time.After(time.Until(c.until)):
		return reading{err: errLate}
	}
}

// waiting returns what can be read of a small event with no wait, and whether that is all of it.
func waiting(in io.Reader) (text []byte, whole bool) {
	file, ok := in.(*os.File)
	if !ok {
		return nil, false
	}
	const ownOffset = -1
	text = make([]byte, 0, smallEvent)
	for len(text) < cap(text) {
		n, err := unix.Preadv2(proto.Descriptor(file), [][]byte{text[len(text):cap(text)]}, ownOffset, unix.RWF_NOWAIT)
		if err != nil || n == 0 {
			return text, err == nil
		}
		text = text[:len(text)+n]
	}
	return text, false
}

func (c *call) readAll(in io.Reader) reading {
	text, err := io.ReadAll(io.LimitReader(in, maxInput+1))
	if len(text) > maxInput {
		_, _ = io.CopyN(io.Discard, in, 64*maxInput) // a host may take a broken pipe for a failed hook
	} else if err != nil {
		return reading{err: fmt.Errorf("cannot read the event: %w", err)}
	}
	e, err := parse(c.Host, c.Event, text)
	return reading{e, err}
}
