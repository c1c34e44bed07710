package console

import (
	"io"
	"os"
	"sync"

	"clawagent/internal/sys"

	"golang.org/x/sys/unix"
)

// Outlets are the pipes that a command writes to beside its pty. Any may end on the terminal, as
// `2> >(tee log >&2)` does, so they pass through us and wait while the prompt is open. The zero value has none.
type Outlets struct {
	relays sync.WaitGroup
	inner  []*os.File // the command's ends
	outer  []*os.File

	mu      sync.Mutex
	resumed chan struct{} // nil unless they are paused
	writing int
	used    bool
}

// Relay returns what the command gets in place of a pipe or socket. It comes before Attend.
func (o *Outlets) Relay(outer *os.File) (*os.File, error) {
	from, inner, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	inner.Fd() // makes it blocking, as programs expect
	o.inner = append(o.inner, inner)
	o.outer = append(o.outer, outer)
	o.relays.Go(func() {
		_, _ = io.Copy(outlet{o, outer}, from)
		_ = from.Close() // so the command meets a broken pipe, if we did
	})
	return inner, nil
}

// Wait passes on the rest, once the command is gone and the prompt is closed.
func (o *Outlets) Wait() {
	for _, inner := range o.inner {
		_ = inner.Close()
	}
	o.relays.Wait()
}

type outlet struct {
	*Outlets
	to io.Writer
}

func (o outlet) Write(output []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.resumed != nil {
		resumed := o.resumed
		o.mu.Unlock()
		<-resumed
		o.mu.Lock()
	}
	o.used = true
	o.writing++
	o.mu.Unlock()
	n, err := o.to.Write(output)
	o.mu.Lock()
	o.writing--
	return n, err
}

// pause reports whether anything has ever gone out.
func (o *Outlets) pause() (used bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.resumed == nil {
		o.resumed = make(chan struct{})
	}
	return o.used
}

func (o *Outlets) resume() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.resumed != nil {
		close(o.resumed)
		o.resumed = nil
	}
}

// busy reports whether a reader has yet to take some of what went out.
func (o *Outlets) busy() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, outer := range o.outer {
		if unread, _ := unix.IoctlGetInt(sys.Descriptor(outer), unix.TIOCINQ); unread > 0 {
			return true
		}
	}
	return o.writing > 0
}
