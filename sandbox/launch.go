package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"clawagent/internal/oldest"
	"clawagent/proto"
	"clawagent/sandbox/stage"

	"golang.org/x/sys/unix"
)

// A launch is a command line that ends in a stage.
type launch struct {
	args, env []string
	stage     *os.File
	self      int              // the descriptor on which the stage's program is inherited
	files     map[int]*os.File // other inherited descriptors
	stdout    *os.File
}

// A box is a launcher and the stage in it.
type box struct {
	conn *proto.Conn
	cmd  *exec.Cmd
	wait func()
}

const startTimeout = 30 * time.Second

// start runs the launcher until the stage is ready. The launcher gets none of
// the command's streams, and no terminal that could signal it.
func (l launch) start(setup stage.Setup) (*box, stage.Ready, []*os.File, error) {
	var ready stage.Ready
	conn, theirs, err := proto.Pair()
	if err != nil {
		return nil, ready, nil, err
	}
	l.files[l.self], l.files[l.self+1] = l.stage, theirs
	var output head
	cmd := &exec.Cmd{
		Path: l.args[0], Args: l.args, Env: l.env, Stderr: &output, WaitDelay: time.Second,
		ExtraFiles:  make([]*os.File, slices.Max(slices.Collect(maps.Keys(l.files)))-2),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	for fd, f := range l.files {
		cmd.ExtraFiles[fd-3] = f
	}
	if l.stdout != nil {
		cmd.Stdout = l.stdout
	}
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		_ = conn.Close()
		return nil, ready, nil, err
	}
	b := &box{conn: conn, cmd: cmd, wait: sync.OnceFunc(func() { _ = cmd.Wait() })}

	_ = conn.SetReadDeadline(time.Now().Add(startTimeout))
	_ = conn.Send(setup) // if this fails, so does the answer
	files, err := conn.Expect(&ready)
	if err == nil {
		_ = conn.SetReadDeadline(time.Time{})
		return b, ready, files, nil
	}
	_ = conn.Close()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_ = cmd.Process.Kill()
	}
	b.wait()
	if _, refused := errors.AsType[*proto.Error](err); refused {
		return nil, ready, nil, fmt.Errorf("not starting: %w", err)
	}
	if err := oldest.Check(l.args[0]); err != nil {
		return nil, ready, nil, err
	}
	return nil, ready, nil, launchFailure(filepath.Base(l.args[0]), string(output))
}

// hangUpAfter ends the channel when the stage has exited. firejail holds the other end too.
func (b *box) hangUpAfter(pidfd *os.File) {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(proto.Descriptor(pidfd)), Events: unix.POLLIN}}, -1); err != unix.EINTR {
			_ = unix.Shutdown(proto.Descriptor(b.conn), unix.SHUT_RD)
			return
		}
	}
}

var errKilled = errors.New("the sandbox was killed")

// status waits for the command to exit, and calls stopped whenever it is suspended.
func (b *box) status(stopped func()) (int, error) {
	for {
		frame, err := b.conn.Receive()
		if err != nil {
			return 0, errKilled
		}
		proto.CloseFiles(frame.Files)
		if frame.Is(proto.Stopped{}) {
			stopped()
			continue
		}
		var exited proto.Exited
		err = frame.Decode(&exited)
		return exited.Status, err
	}
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), 2048-len(*h))]...)
	return len(p), nil
}
