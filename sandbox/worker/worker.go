// Package worker does the work on hostile files and text away from the secrets. A worker is a copy of the
// running program in a jail, with no network and no variable but HOME. It sees what its Spec lists and returns data.
package worker

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"clawagent/internal/safefs"
	"clawagent/internal/sys"
	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/launcher"
	"clawagent/sandbox/mount"

	"golang.org/x/sys/unix"
)

// maxReply bounds what one job may return.
const maxReply = 256 << 20

// A Spec lists what a worker sees beside the system's folders. Its paths are free of links. Missing ones are left out.
type Spec struct {
	Read, Write []string
	Hidden      []string // below those
	Root        *os.File // a sandbox's root folder, for jobs to get from the function Root
	// Unconfined is for a session that has no sandbox itself, perhaps on a machine that can build none.
	Unconfined bool
}

// A Worker does one job at a time. Its process starts with the first, and again after one that crashed or hung.
type Worker struct {
	spec  Spec
	life  context.Context
	close context.CancelCauseFunc
	turn  chan *process // holds the process, or nil, while no job runs
}

type process struct {
	*launcher.Sandbox
	requests *gob.Encoder
	replies  *gob.Decoder
	limit    *io.LimitedReader
}

// New returns a worker, which costs nothing until it is used. The caller must call Close.
func New(spec Spec) *Worker {
	w := &Worker{spec: spec, turn: make(chan *process, 1)}
	w.life, w.close = context.WithCancelCause(context.Background())
	w.turn <- nil
	return w
}

// Close kills the worker, and returns when it is gone. Later jobs fail.
func (w *Worker) Close() {
	w.close(errors.New("its session has ended"))
	(<-w.turn).stop()
	w.turn <- nil
}

// do takes the worker's turn for an exchange. If that fails, or ctx ends first, the process is killed.
func (w *Worker) do(ctx context.Context, timeout time.Duration, exchange func(*process) error) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.life, func() { cancel(context.Cause(w.life)) })()
	var p *process
	select {
	case p = <-w.turn:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { w.turn <- p }()
	if err := cmp.Or(context.Cause(w.life), context.Cause(ctx)); err != nil {
		return err
	}
	if p != nil && p.hasExited() {
		p.stop()
		p = nil
	}
	if p == nil {
		if p, err = w.spec.start(); err != nil {
			return fmt.Errorf("the worker could not start (%w)", err)
		}
	}

	defer time.AfterFunc(timeout, func() { cancel(fmt.Errorf("the worker gave no answer within %s", timeout)) }).Stop()
	conn := p.Conn
	spare := context.AfterFunc(ctx, func() { _ = conn.Close() })
	p.limit.N = maxReply
	err = exchange(p)
	if spare() && err == nil {
		return nil
	}
	p.stop()
	p = nil
	return cmp.Or(context.Cause(ctx), errors.New("the worker crashed"))
}

// hasExited is for between jobs, when a live worker has nothing to say.
func (p *process) hasExited() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(sys.Descriptor(p.Conn)), Events: unix.POLLIN}}, 0)
	return n > 0
}

func (p *process) stop() {
	if p != nil {
		p.Kill()
		_ = p.Conn.Close()
		p.Wait()
		proto.CloseFiles(p.Files)
	}
}

// program is sealed, so that no worker can change it, and an upgrade on disk leaves it the same as ours.
var program = sync.OnceValues(func() (*os.File, error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	defer self.Close()
	return sys.Seal("clawagent-worker", self)
})

func (s Spec) start() (*process, error) {
	self, err := program()
	if err != nil {
		return nil, err
	}
	spec := launcher.Spec{Stage: self, Env: []string{"HOME=" + userdir.Home()}, ReadOnlyRoot: true, NoNamespaces: true, AsInit: true}
	if s.Root != nil {
		spec.Files = map[int]*os.File{rootFD: s.Root}
	}
	var using launcher.Launcher = launcher.None{}
	if !s.Unconfined {
		using = launcher.Bwrap{}
		shown, err := s.open()
		defer mount.Close(shown)
		if err != nil {
			return nil, err
		}
		system := append(mount.System(mount.SystemDirs), mount.Mount{Kind: mount.Proc, At: "/proc"}, mount.Mount{Kind: mount.Dev, At: "/dev"})
		spec.Mounts = mount.Sort(append(system, shown...))
		spec.Rules = s.rules()
	}
	box, err := using.Start(spec)
	if err != nil {
		return nil, err
	}
	limit := &io.LimitedReader{R: box.Conn.Socket.(*os.File)}
	return &process{box, gob.NewEncoder(box.Conn.Socket), gob.NewDecoder(limit), limit}, nil
}

func (s Spec) open() (mounts []mount.Mount, err error) {
	for i, path := range slices.Concat(s.Read, s.Write) {
		handle, err := safefs.Handle(path)
		if safefs.Absent(err) {
			continue
		} else if err != nil {
			return mounts, err
		}
		ours := guard.WithinAny(path, s.Hidden)
		mounts = append(mounts, mount.Mount{At: path, Source: path, Handle: handle, Write: i >= len(s.Read), Ours: ours})
	}
	return mounts, nil
}

func (s Spec) rules() (rules []guard.Rule) {
	for _, path := range slices.Sorted(slices.Values(s.Hidden)) {
		within := func(r guard.Rule) bool { return guard.Within(path, r.Path) }
		if stamp, err := safefs.Lstat(path); err == nil && !stamp.Mode.IsLink() && !slices.ContainsFunc(rules, within) {
			rules = append(rules, guard.Rule{Path: path, Effect: guard.Hide, Dir: stamp.Mode.IsDir()})
		}
	}
	return rules
}
