package exec

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"
	"sync"

	"clawagent/agent/config"
	"clawagent/internal/redact"
	"clawagent/proto"
	"clawagent/sandbox/terminal/tty"

	"golang.org/x/sys/unix"
)

// streams connects a tool to its caller. Each side gets only pipes or a pty that
// we made. Output comes through us, to be masked. Input goes straight across, unless it is an MCP server's.
type streams struct {
	call    *call
	secrets *redact.Set
	pty     *tty.Pty

	tool   [3]*os.File
	names  []proto.Stream
	caller []*os.File // one for each of names
	ours   []*os.File
	meters []*meter
	pumps  sync.WaitGroup

	talk     *conversation // or nil
	client   *os.File      // our end of what it reads
	stopTalk func()
}

func newStreams(c *call, credentials []string) *streams {
	return &streams{call: c, secrets: c.door.Policy.KnownOf(credentials)}
}

const (
	readEnd = iota
	writeEnd
	neitherEnd
)

// pipe makes a pipe, one end of which may be ours. The other blocks, as programs expect.
func (s *streams) pipe(ours int) (r, w *os.File, err error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	if ours != neitherEnd {
		_ = unix.SetNonblock(fds[ours], true)
	}
	r = os.NewFile(uintptr(fds[readEnd]), "pipe")
	w = os.NewFile(uintptr(fds[writeEnd]), "pipe")
	s.ours = append(s.ours, r, w)
	return r, w, nil
}

func (s *streams) give(name proto.Stream, end *os.File) {
	s.names = append(s.names, name)
	s.caller = append(s.caller, end)
}

func (s *streams) open(ctx context.Context) (err error) {
	terminal := s.call.terminal()
	if terminal.Any() {
		if s.pty, err = tty.OpenPty(terminal); err != nil {
			return err
		}
		s.ours = append(s.ours, s.pty.Master, s.pty.Slave)
		if err := s.output(proto.Screen, s.pty.Master); err != nil {
			return err
		}
	}
	for fd, name := range []proto.Stream{proto.Stdin, proto.Stdout, proto.Stderr} {
		var r, w *os.File
		switch {
		case terminal.Streams[fd] && name == proto.Stdin:
			if r, w, err = s.pipe(readEnd); err == nil {
				s.tool[fd] = s.pty.Slave
				s.give(proto.Keys, w)
				go func() { _, _ = io.Copy(s.pty.Master, r) }()
			}
		case terminal.Streams[fd]:
			s.tool[fd] = s.pty.Slave
		case name == proto.Stderr && s.call.request.Merged && !terminal.Streams[1] && s.talk == nil:
			s.tool[fd] = s.tool[1]
		case name != proto.Stdin:
			if r, s.tool[fd], err = s.pipe(readEnd); err == nil {
				err = s.output(name, r)
			}
		case s.call.tool.MCP != nil:
			err = s.intercept()
		case config.On(s.call.tool.UseStdin, true):
			s.tool[fd], w, err = s.pipe(neitherEnd)
			s.give(name, w)
		default:
			s.tool[fd], err = os.Open(os.DevNull)
			s.ours = append(s.ours, s.tool[fd])
		}
		if err != nil {
			return err
		}
	}
	if s.talk != nil {
		s.converse(ctx)
	}
	return nil
}

// intercept leads the tool's input through a conversation.
func (s *streams) intercept() (err error) {
	s.talk = newConversation(s.call)
	if s.tool[0], s.talk.server, err = s.pipe(writeEnd); err != nil {
		return err
	}
	var theirs *os.File
	s.client, theirs, err = s.pipe(readEnd)
	s.give(proto.Stdin, theirs)
	return err
}

func (s *streams) converse(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		defer s.call.door.Policy.Recover(s.call.session)
		s.talk.listen(ctx, s.client)
	})
	s.stopTalk = func() {
		cancel()
		listening.Wait()
	}
}

// output masks what comes from the tool into a new pipe for the caller.
func (s *streams) output(name proto.Stream, from *os.File) error {
	r, w, err := s.pipe(writeEnd)
	if err != nil {
		return err
	}
	s.give(name, r)
	m := &meter{call: s.call, from: from, to: w, keepTail: name != proto.Stdout || s.call.request.Merged}
	if config.On(s.call.view.Audit.IncludeOutputHash, false) {
		m.hash = sha256.New()
	}
	s.meters = append(s.meters, m)
	filters := []io.WriteCloser{m}
	if s.talk != nil && name == proto.Stdout {
		filters = append(filters, s.talk.filter(m))
	}
	for _, rule := range slices.Backward(s.call.tool.RedactOutput) {
		filters = append(filters, redact.NewPatternWriter(filters[len(filters)-1], rule.Pattern.Regexp, rule.Replace))
	}
	filters = append(filters, s.secrets.Writer(filters[len(filters)-1]))
	s.pumps.Go(func() {
		// If the caller has stopped reading, closing this gives the tool its SIGPIPE.
		defer from.Close()
		defer s.call.door.Policy.Recover(s.call.session)
		buf := buffers.Get().(*[pipeSize]byte)
		defer buffers.Put(buf)
		_, _ = io.CopyBuffer(filters[len(filters)-1], struct{ io.Reader }{from}, buf[:])
		for _, filter := range slices.Backward(filters) {
			_ = filter.Close()
		}
	})
	return nil
}

const pipeSize = 256 << 10

var buffers = sync.Pool{New: func() any { return new([pipeSize]byte) }}

// handedOver closes our copies of the other sides' ends, so that each sees the other close.
func (s *streams) handedOver() {
	proto.CloseFiles(s.tool[:])
	proto.CloseFiles(s.caller)
}

// wait returns when all output has been passed on.
func (s *streams) wait() { s.pumps.Wait() }

// close drops whatever has not been passed on. The caller's side goes first, so
// that the start of a secret which was cut off is not flushed to it.
func (s *streams) close() {
	for _, m := range s.meters {
		_ = m.Close()
	}
	proto.CloseFiles(s.ours)
	if s.stopTalk != nil {
		s.stopTalk()
	}
	s.wait()
}

func (s *streams) totals() (size int64, digest string) {
	all := sha256.New()
	for _, m := range s.meters {
		size += m.size
		if m.hash == nil {
			continue
		}
		sum := m.hash.Sum(nil)
		all.Write(sum)
		if len(s.meters) > 1 {
			sum = all.Sum(nil)
		}
		digest = fmt.Sprintf("sha256:%x", sum)
	}
	return size, digest
}

// complaint returns the last of what the tool wrote to stderr or the screen.
func (s *streams) complaint() (text string) {
	for _, m := range s.meters {
		text += string(m.tail) + "\n"
	}
	return text
}

// A meter is the last stop of one stream of masked output.
type meter struct {
	call     *call
	from, to *os.File
	size     int64
	hash     hash.Hash
	keepTail bool
	tail     []byte
}

func (m *meter) Write(p []byte) (int, error) {
	const tailSize, bulk = 2 << 10, 1 << 20
	limit := int64(m.call.view.Limits.MaxOutputSize)
	if limit > 0 && m.size+int64(len(p)) > limit {
		err := fmt.Errorf("%s was killed for writing more than %d bytes; raise proxy.max_output_size",
			m.call.tool.Name, limit)
		m.call.cancel(err)
		return 0, err
	}
	// Large pipes count against a per-user quota, so only bulk output gets them.
	if m.size < bulk && m.size+int64(len(p)) >= bulk {
		for _, f := range []*os.File{m.from, m.to} {
			if raw, err := f.SyscallConn(); err == nil {
				_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, pipeSize) })
			}
		}
	}
	m.size += int64(len(p))
	if m.hash != nil {
		m.hash.Write(p)
	}
	if m.keepTail {
		m.tail = append(m.tail, p[max(0, len(p)-tailSize):]...)
		m.tail = m.tail[max(0, len(m.tail)-tailSize):]
	}
	return m.to.Write(p)
}

func (m *meter) Close() error { return m.to.Close() }
