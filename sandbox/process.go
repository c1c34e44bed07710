package sandbox

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"clawagent/proto"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/stage"

	"golang.org/x/sys/unix"
)

// maxTasks bounds the processes and threads in one jail.
const maxTasks = 1024

// A Call describes where one run of a tool takes place.
type Call struct {
	Tool    string
	Install Install
	Rules   []guard.Rule
	Stage   *os.File // from SealStage
	Pinned  *os.File // if set, a sealed copy to run in place of the program
	HostNet bool
	// Dir, if set, is a private folder on the host, and the tool runs unconfined.
	Dir string
}

// A Process is a stage that is ready to run a tool.
type Process struct {
	Dir   string   // the private folder, as the tool sees it
	Proxy *os.File // a TCP listener on the tool's loopback; the caller closes it
	// Requests is the channel for each stage.Request, or nil if the stage takes none.
	Requests *os.File

	box      *box
	pidfd    *os.File
	program  string
	keep     []int
	confined bool
	closing  sync.Once
	exited   atomic.Bool // the stage has said that the tool and all that it started are dead
}

// Prepare returns a jail for a call. The caller must call Close.
func (j *Jail) Prepare(c Call) (p *Process, err error) {
	if p, err = j.spares.next(c, j.recipeFor(c)); err != nil {
		return nil, err
	}
	p.program = cmp.Or(p.program, c.Install.Program)
	p.Dir = cmp.Or(c.Dir, PrivateDir)
	return p, nil
}

func (r recipe) build(c Call) (*Process, error) {
	const self = 3
	p := &Process{confined: r.confined}
	line := bwrapLine{firstFD: self + 2}
	defer line.close()
	if p.confined {
		bwrap, err := findProgram("bwrap")
		if err != nil {
			return nil, err
		}
		line.add(bwrap, "--unshare-all", "--die-with-parent", "--as-pid-1")
		if r.hostNet {
			line.add("--share-net")
		}
		mounts, held, err := r.jail.mirror(c, slices.Clone(r.mounts))
		if err != nil {
			return nil, err
		}
		defer release(held)
		if err := line.mount(mounts, r.rules); err != nil {
			return nil, err
		}
		if c.Pinned != nil {
			line.add("--perms", "0555", "--ro-bind-data", line.fd(c.Pinned), c.Install.Program)
		}
	} else if c.Pinned != nil {
		p.program = "/proc/self/fd/" + line.fd(c.Pinned)
		p.keep = []int{line.firstFD}
	}
	line.add(stage.Args(self)...)

	l := launch{args: line.args, env: []string{}, stage: c.Stage, self: self, files: map[int]*os.File{}}
	for i, f := range line.files {
		l.files[line.firstFD+i] = f
	}
	setup := stage.Setup{Dir: PrivateDir, Proxy: true, Requests: true}
	if p.confined {
		setup.HostNet = r.hostNet
		setup.MaxTasks = maxTasks
	}
	box, ready, files, err := l.start(setup)
	if err != nil {
		return nil, err
	}
	p.box = box
	p.pidfd = files[0]
	p.Proxy = files[1]
	if ready.Requests {
		p.Requests = files[2]
	}
	return p, nil
}

// PID returns the launcher's pid. For an unconfined tool, that is the stage.
func (p *Process) PID() int { return p.box.cmd.Process.Pid }

// Start runs the tool. The files are its three streams, then the contents of start.Files.
func (p *Process) Start(start stage.Start, files []*os.File) error {
	start.Path = p.program
	start.Keep = p.keep
	start.Private = p.Dir
	return p.box.conn.Send(start, files...)
}

// Running reports whether the stage is still there.
func (p *Process) Running() bool { return proto.Descriptor(p.pidfd) >= 0 }

// Signal signals the tool, or its process group.
func (p *Process) Signal(signal syscall.Signal, group bool) {
	_ = p.box.conn.SetWriteDeadline(time.Now().Add(time.Second))
	_ = p.box.conn.Send(proto.Signal{Number: int(signal), Group: group})
}

// Wait returns the tool's exit status, and calls stopped whenever it is suspended.
func (p *Process) Wait(stopped func()) (int, error) {
	status, err := p.box.status(stopped)
	if errors.Is(err, errKilled) {
		return 128 + int(unix.SIGKILL), nil
	}
	p.exited.Store(true)
	return status, err
}

// Close kills the tool, and returns when it and all that it started are dead.
func (p *Process) Close() { p.closing.Do(p.close) }

func (p *Process) close() {
	kill := func() { _ = unix.PidfdSendSignal(proto.Descriptor(p.pidfd), unix.SIGKILL, nil, 0) }
	// An unconfined stage has no namespace to take along, and must be left to do the killing.
	grace := time.AfterFunc(5*time.Second, kill)
	if p.confined {
		kill()
	}
	_ = p.box.conn.Close()
	if p.exited.Load() {
		go p.box.wait() // the caller need not wait while the kernel takes the jail down
	} else {
		p.box.wait()
	}
	grace.Stop()
	_ = p.pidfd.Close()
	_ = p.Requests.Close()
}
