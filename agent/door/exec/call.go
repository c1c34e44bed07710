package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/policy"
	"clawagent/agent/policy/authority"
	"clawagent/internal/peer"
	"clawagent/internal/printable"
	"clawagent/internal/sys"
	"clawagent/proto"
	"clawagent/sandbox/jail"
	"clawagent/sandbox/mount"
	"clawagent/sandbox/stage"
)

// termGrace is how long a tool has between TERM and KILL.
const termGrace = 5 * time.Second

// A call is one run of a tool.
type call struct {
	*Attachment
	caller   Caller
	request  proto.Exec
	view     *authority.View
	right    context.Context // ends when the session, or the permit, does
	cancel   context.CancelCauseFunc
	controls chan proto.Frame

	tool    config.Tool
	install mount.Install
	pinned  *os.File
}

var errCallerGone = errors.New("the caller went away")

// listen reads the caller's signals and sizes, and ends the call when the caller is gone.
func (c *call) listen(ctx context.Context) {
	for {
		frame, err := c.caller.Conn.Receive()
		if err != nil {
			c.cancel(errCallerGone)
			return
		}
		proto.CloseFiles(frame.Files)
		select {
		case c.controls <- frame:
		case <-ctx.Done():
			return
		}
	}
}

func (c *call) tell(m proto.Message, files ...*os.File) {
	_ = c.caller.Conn.SetWriteDeadline(time.Now().Add(time.Duration(c.view.Limits.WriteTimeout)))
	// A caller that does not read must not hold up a revoke or a reload.
	shorten := func() { _ = c.caller.Conn.SetWriteDeadline(time.Now().Add(50 * time.Millisecond)) }
	defer context.AfterFunc(c.right, shorten)()
	if c.caller.Conn.Send(m, files...) != nil {
		c.cancel(errCallerGone)
	}
}

func (c *call) terminal() proto.Terminal {
	if c.tool.MCP != nil || !config.On(c.tool.UsePty, config.On(c.tool.UseStdin, true)) {
		return proto.Terminal{}
	}
	return c.request.Terminal
}

func (c *call) confined() bool { return config.On(c.tool.Confine, true) }

// run runs the tool and logs the outcome.
func (c *call) run(ctx context.Context, permit *policy.Permit) (status int, err error) {
	began := time.Now()
	out := newStreams(c, permit.Credentials)
	status, err = c.supervise(ctx, permit, out)
	outcome := audit.Record{Event: "exit", Tool: c.tool.Name, ExitCode: &status}
	if err != nil {
		refusal := proto.AsError(err)
		refusal.Message = printable.Text(out.secrets.Text(refusal.Message))
		status = refusal.Status
		err = refusal
		outcome.Reason = refusal.Message
		outcome.Timeout = refusal.Status == proto.StatusTimeout
	} else if status != 0 && c.confined() {
		outcome.Hint = c.hint(out.complaint())
	}
	outcome.OutputBytes, outcome.OutputHash = out.totals()
	if config.On(c.view.Audit.IncludeDuration, true) {
		outcome.DurationMS = new(time.Since(began).Milliseconds())
	}
	permit.Done(outcome)
	return status, err
}

func (c *call) jailSpec() jail.Call {
	spec := jail.Call{
		Tool:    c.tool.Name,
		Install: c.install,
		Stage:   c.door.Stage,
		Pinned:  c.pinned,
		HostNet: c.tool.Network == "host",
	}
	if c.confined() {
		spec.Rules = c.guards()
	}
	if !spec.HostNet {
		spec.Trust = c.network.Trust()
	}
	return spec
}

func (c *call) supervise(ctx context.Context, permit *policy.Permit, out *streams) (int, error) {
	spec := c.jailSpec()
	if !c.confined() {
		var err error
		if spec.Dir, err = os.MkdirTemp(c.door.Dir, ""); err != nil {
			return 0, err
		}
		defer os.RemoveAll(spec.Dir)
	}
	process, err := c.jail.Prepare(spec)
	if err != nil {
		return 0, err
	}
	if id, err := peer.Lookup(process.PID()); err == nil && !c.confined() {
		c.door.unconfined.Store(id, true)
		defer c.door.unconfined.Delete(id)
	}
	defer out.close()
	defer process.Close()
	defer process.Proxy.Close()
	if err := cmp.Or(context.Cause(ctx), out.open(ctx)); err != nil {
		return 0, err
	}
	link, err := c.link(process)
	if err != nil {
		return 0, err
	}
	defer link.Close()
	closePorts, err := c.openPorts(process)
	if err != nil {
		return 0, err
	}
	defer closePorts()
	databases, stopDatabases, err := c.door.Databases(c.session, process, c.tool.Name)
	if err != nil {
		return 0, err
	}
	defer stopDatabases()
	link.Databases = databases
	if err := c.start(process, permit.Secrets, link, out); err != nil {
		return 0, err
	}

	type result struct {
		status int
		err    error
	}
	exited := make(chan result, 1)
	go func() {
		status, err := process.Wait(func() { c.tell(proto.Stopped{}) })
		// Stragglers die now, so the streams end when they have been read out.
		process.Close()
		link.Close()
		out.wait()
		exited <- result{status, err}
	}()

	limit, key := c.timeLimit()
	timer := time.NewTimer(limit)
	defer timer.Stop()
	var timedOut error
	for {
		select {
		case r := <-exited:
			return r.status, cmp.Or(context.Cause(ctx), timedOut, r.err)
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case frame := <-c.controls:
			var signal proto.Signal
			var size proto.Resize
			if frame.Is(signal) && frame.Decode(&signal) == nil {
				process.Signal(syscall.Signal(signal.Number), signal.Group)
			} else if frame.Decode(&size) == nil && out.pty != nil {
				out.pty.Resize(size)
			}
		case <-timer.C:
			if timedOut != nil {
				return 0, timedOut
			}
			if !process.Running() {
				continue // only a slow reader is left, such as a pager
			}
			timedOut = &proto.Error{
				Status:  proto.StatusTimeout,
				Message: fmt.Sprintf("%s timed out after %s; raise %s", c.tool.Name, limit, key),
			}
			process.Signal(syscall.SIGTERM, true)
			process.Signal(syscall.SIGCONT, true)
			timer.Reset(termGrace)
		}
	}
}

func (c *call) timeLimit() (limit time.Duration, key string) {
	timeout := cmp.Or(c.tool.Timeout, c.view.Limits.Timeout)
	if c.tool.MCP != nil && c.tool.Timeout == 0 { // a server lasts as long as its client
		timeout = math.MaxInt64
	}
	lifetime := c.view.Limits.MaxConnectionLifetime
	if lifetime > 0 && lifetime < timeout {
		return time.Duration(lifetime), "proxy.max_connection_lifetime"
	}
	return time.Duration(timeout), "tools." + c.tool.Name + ".timeout"
}

// start starts the tool, and hands the caller its ends of the streams.
func (c *call) start(process *jail.Process, secrets map[string]string, link *Link, out *streams) error {
	values := maps.Clone(secrets)
	maps.Copy(values, link.Placeholders)
	env := c.environment(values)
	files := out.tool[:]
	maps.Copy(env, link.Env)
	maps.Copy(env, link.Databases)
	terminal := c.terminal()
	start := stage.Start{
		Args:  append([]string{string(c.tool.Binary)}, c.request.Args...),
		Dir:   []byte(c.dir()),
		Umask: c.request.Umask,
		TTY:   slices.Index(terminal.Streams[:], true),
	}
	if link.Bundle != nil {
		start.Files = append(start.Files, link.BundleName)
		files = append(files, link.Bundle)
	}
	if f := c.tool.ConfigFile; f != nil {
		content, err := sys.Seal("config", strings.NewReader(f.Render(values)))
		if err != nil {
			return err
		}
		defer content.Close()
		env["XDG_CONFIG_HOME"] = process.Dir + "/config"
		start.Files = append(start.Files, filepath.Join("config", f.XDGSubdir, f.Filename))
		files = append(files, content)
	}
	start.Env = words(env)
	if err := process.Start(start, files); err != nil {
		return err
	}
	c.tell(proto.Started{Streams: out.names}, out.caller...)
	out.handedOver()
	return nil
}

func (c *call) dir() string {
	asked := string(c.request.Dir)
	if c.tool.WorkingDir != "" {
		return string(c.tool.WorkingDir)
	} else if info, err := os.Stat(asked); !c.confined() && err == nil && info.IsDir() && filepath.IsAbs(asked) {
		return asked
	}
	return c.jail.Dir(asked)
}
