package sandbox

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"clawagent/internal/peer"
	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/stage"
	"clawagent/sandbox/terminal/tty"

	"golang.org/x/sys/unix"
)

// Options are claw-run's. Run chooses the Launcher unless it is proto.None.
type Options struct {
	proto.Open
	Command []string
	PassEnv []string
	KeepFDs []int
	// MessageFD, if set, is a file to copy into the private folder. Its path replaces {{message_file}} in Command.
	MessageFD int
	// KillOnExpiry ends the command, with status 124, when the session expires.
	KillOnExpiry bool

	usedUp []int // those of KeepFDs that are for the launcher
}

// Run opens a session, runs the command in it and returns its exit status.
func Run(o Options) (int, error) {
	programs, err := ProgramDir()
	if err == nil {
		err = o.prepare()
	}
	if err != nil {
		return 0, err
	}
	o.Open.Command = slices.Clone(o.Command[:min(len(o.Command), 200)])
	for i, word := range o.Open.Command {
		if len(word) > 4<<10 { // cut short, it could end in half of a secret that no mask would find
			o.Open.Command[i] = fmt.Sprintf("[%d bytes]", len(word))
		}
	}
	daemon := &daemonLink{programs: programs}
	p := &plan{Options: o, programs: programs}
	sealed := sync.OnceValues(func() (*os.File, error) { return SealStage(programs) })
	go func() { _, _ = sealed() }() // while the daemon is at work
	if p.grant, err = daemon.open(o.Open); err != nil {
		return 0, err
	}
	defer daemon.finish(p.grant)
	defer daemon.close()
	defer p.close()
	if o.TTL > 0 && o.TTL > p.grant.TTL {
		warn("--ttl cannot widen the profile or outlast a parent: this session lasts %s", p.grant.TTL)
	}
	named, err1 := os.Stat(os.Getenv("CLAWAGENT_CONFIG"))
	if used, err2 := os.Stat(p.grant.Config); err1 == nil && !daemon.nested &&
		(err2 != nil || !os.SameFile(named, used)) {
		warn("warning: CLAWAGENT_CONFIG is ignored, since the running daemon uses %s; `clawagent stop` ends it",
			p.grant.Config)
	}
	if err := p.make(); err != nil {
		return 0, err
	}
	if err := peer.Adopt(true); err != nil {
		return 0, err
	}
	defer peer.EndDescendants()
	program, err := sealed()
	if err != nil {
		return 0, err
	}
	defer p.announceWorktrees()
	status, err := p.run(daemon, program)
	if err == nil {
		daemon.status = &status
	}
	return status, err
}

// KeepDescriptors stops children from inheriting the descriptors that this process inherited.
func KeepDescriptors() error {
	return os.NewSyscallError("close_range", unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC))
}

func warn(format string, args ...any) { fmt.Fprintf(os.Stderr, "claw-run: "+format+"\n", args...) }

func (o *Options) prepare() (err error) {
	if !filepath.IsAbs(userdir.Home()) {
		return errors.New("HOME is not set to a folder; set it")
	}
	o.KeepFDs = slices.Compact(slices.Sorted(slices.Values(o.KeepFDs)))
	for _, fd := range o.KeepFDs {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd < 3 || fd >= proto.TokenFD || err != nil ||
			flags&unix.FD_CLOEXEC != 0 {
			return fmt.Errorf("--keep-fd %d: name an open descriptor from 3 to %d", fd, proto.TokenFD-1)
		}
	}
	for _, fd := range append([]int{0, 1, 2}, o.KeepFDs...) {
		if fileType(fd) == unix.S_IFDIR {
			return fmt.Errorf(
				"descriptor %d is a folder, which would lead out of the sandbox; mount the folder instead", fd)
		}
	}
	if err := KeepDescriptors(); err != nil {
		return err
	}

	switch name := proto.Launcher(filepath.Base(o.Command[0])); {
	case o.Launcher == proto.None:
		warn("warning: with --sandbox=none the command can read your secrets and change clawagent's config")
	case name == proto.Firejail || name == proto.Bwrap:
		o.Launcher = name
	default:
		o.Launcher = proto.Default
	}

	named := o.Workspace != ""
	if o.Workspace, err = filepath.Abs(o.Workspace); err != nil {
		return err
	}
	o.Workspace = guard.Real(o.Workspace)
	if err := checkLaunch(o.Workspace); err != nil {
		return err
	}
	if info, err := os.Stat(o.Workspace); err != nil || !info.IsDir() {
		return fmt.Errorf("the workspace %s is not a folder; make it, or name another with --workspace", o.Workspace)
	}
	if guard.Within(guard.Real(userdir.Home()), o.Workspace) {
		if named {
			return fmt.Errorf("the workspace %s holds your home folder; name a project's folder", o.Workspace)
		}
		o.Workspace = ""
	}
	if o.Launcher == proto.Bwrap {
		line, _ := parseBwrap(o.Command[1:]) // the plan reports a bad line
		o.WorkspaceAt = line.otherName(o.Workspace)
	}
	return nil
}

func fileType(fd int) uint32 {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st)
	return st.Mode & unix.S_IFMT
}

// run starts the sandbox and stays with it.
func (p *plan) run(daemon *daemonLink, program *os.File) (int, error) {
	terminal := tty.Detect()
	stdio, pty, err := streams(terminal)
	if err != nil {
		return 0, err
	}
	env, withheld := filterEnv(os.Environ(), p.PassEnv)
	if len(withheld) > 0 {
		warn("not passing %s, which look like credentials; --pass-env NAME passes one",
			strings.Trim(strconv.Quote(strings.Join(withheld, ", ")), `"`))
	}
	l := launch{
		args:  p.line.args,
		env:   env,
		stage: program,
		self:  stageFD,
		files: map[int]*os.File{proto.TokenFD: daemon.token},
	}
	for _, fd := range p.KeepFDs {
		l.files[fd] = os.NewFile(uintptr(fd), "kept")
	}
	for i, f := range p.line.files {
		l.files[firstMountFD+i] = f
	}
	if pty != nil && p.Launcher != proto.Firejail {
		l.stdout = pty.Slave // bubblewrap then gives the pty a name inside
	}
	box, ready, files, err := l.start(p.setup)
	if err != nil {
		return 0, err
	}
	defer box.wait()
	defer box.conn.Close()
	for _, fd := range p.KeepFDs {
		_ = l.files[fd].Close()
	}
	p.warnOfLostHooks(View{Root: files[0]})
	p.warnOfLogins(View{Root: files[0]})
	layout, contents, err := daemon.attach(proto.Attach{Dir: ready.Dir, Requests: ready.Requests}, files)
	if err != nil {
		return 0, err
	}
	if contents, err = p.setUpClients(&layout, contents, ready.Dir, env); err != nil {
		return 0, err
	}
	if p.MessageFD > 0 {
		layout.Files = append(layout.Files, "message")
		contents = append(contents, os.NewFile(uintptr(p.MessageFD), "message"))
		for i, arg := range p.Command {
			p.Command[i] = strings.ReplaceAll(arg, "{{message_file}}", ready.Dir+"/message")
		}
	}

	keep := slices.DeleteFunc(slices.Clone(p.KeepFDs), func(fd int) bool { return slices.Contains(p.usedUp, fd) })
	screen := newScreen(terminal, pty, daemon.nested)
	job := terminal.Catch(box.conn)
	terminal.Take()
	defer terminal.Release()
	if err := box.conn.Send(stage.Start{
		Args: p.Command, Dir: []byte(p.dir), Files: layout.Files, Keep: append(keep, proto.TokenFD),
		Env:   append(layout.Env, proto.EnvSession+"="+p.grant.Session.ID, proto.EnvTokenFD+"="+strconv.Itoa(proto.TokenFD)),
		TTY:   slices.Index(terminal.Streams[:], true),
		Tools: slices.Sorted(maps.Keys(p.grant.Shims)), Shim: p.programs + "/claw-shim", Hosts: p.grant.Hosts,
	}, append(stdio[:], contents...)...); err != nil {
		return 0, err
	}
	proto.CloseFiles(contents)
	go job.Relay(func(size proto.Resize) { pty.Resize(size) })
	go screen.show()
	if terminal.Streams[0] {
		go terminal.Type(screen.keys())
	} else if stdio[0] != os.Stdin {
		_ = stdio[0].Close()
	}
	if terminal.Streams[1] && fileType(0) != unix.S_IFCHR { // with /dev/null, the user wants no keys taken
		go terminal.Lend(pty)
	}

	go box.hangUpAfter(files[1])
	if p.KillOnExpiry {
		go box.killOnExpiry(daemon, files[1])
	}
	status, err := box.status(func() {
		screen.leave()
		job.Suspend()
	})
	if errors.Is(err, errKilled) {
		status = 128 + int(unix.SIGKILL)
		err = nil
		peer.EndDescendants() // firejail would wait for the stragglers
	}
	// Whatever the stage said, nothing may be left to hold the pty open.
	_ = box.conn.Close()
	_ = unix.PidfdSendSignal(proto.Descriptor(files[1]), unix.SIGKILL, nil, 0)
	impatient := time.AfterFunc(time.Second, func() { _ = box.cmd.Process.Kill() })
	box.wait()
	impatient.Stop()
	peer.EndDescendants()
	screen.wait()
	if p.KillOnExpiry && daemon.expired.Load() {
		status = proto.StatusTimeout
	}
	return status, err
}

// streams returns the command's stdin, stdout and stderr.
func streams(terminal *tty.Terminal) (stdio [3]*os.File, pty *tty.Pty, err error) {
	stdio = [3]*os.File{os.Stdin, os.Stdout, os.Stderr}
	if terminal.Any() {
		if pty, err = tty.OpenPty(terminal.Terminal); err != nil {
			return stdio, nil, err
		}
	}
	for fd, isTerminal := range terminal.Streams {
		if isTerminal {
			stdio[fd] = pty.Slave
		}
	}
	// Through /proc/self/fd, a file given for reading could be opened for writing.
	if fileType(0) == unix.S_IFREG {
		var feed *os.File
		if stdio[0], feed, err = os.Pipe(); err != nil {
			return stdio, nil, err
		}
		stdio[0].Fd() // makes it blocking, as programs expect
		go func() {
			_, _ = io.Copy(feed, os.Stdin)
			_ = feed.Close()
		}()
	}
	return stdio, pty, nil
}
