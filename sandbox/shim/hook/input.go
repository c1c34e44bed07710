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

// A reading yields the host's input, parsed. It has no event if the input broke off or came too late.
type reading func() (*event, error)

// read returns by the call's deadline, whatever the input does. Only a small event is left to be parsed.
func (c *call) read(in io.Reader) reading {
	start, whole := waiting(in)
	if whole {
		return func() (*event, error) { return parse(c.Host, c.Event, start) }
	}
	done := make(chan reading, 1)
	go func() {
		e, err := c.readAll(io.MultiReader(bytes.NewReader(start), in))
		done <- func() (*event, error) { return e, err }
	}()
	select {
	case r := <-done:
		return r
	case <-time.After(time.Until(c.until)):
		return func() (*event, error) { return nil, errLate }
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

func (c *call) readAll(in io.Reader) (*event, error) {
	text, err := io.ReadAll(io.LimitReader(in, maxInput+1))
	if len(text) > maxInput {
		_, _ = io.CopyN(io.Discard, in, 64*maxInput) // a host may take a broken pipe for a failed hook
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the event: %w", err)
	}
	return parse(c.Host, c.Event, text)
}
