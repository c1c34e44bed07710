package exec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/policy"
	"clawagent/agent/policy/authority"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

// A Caller is the other end of a call: a shim, or the daemon itself.
type Caller struct {
	Conn *proto.Conn
	PID  int // 0 for the daemon
}

// Exec runs one tool, and tells the caller how that went. It returns when the
// tool and everything that it started are dead.
func (a *Attachment) Exec(caller Caller, request proto.Exec) {
	ctx, cancel := context.WithCancelCause(a.session.Context())
	defer cancel(nil)
	defer a.door.Policy.Recover(a.session)
	c := &call{
		Attachment: a,
		caller:     caller,
		request:    request,
		view:       a.session.View(),
		right:      a.session.Context(),
		cancel:     cancel,
		controls:   make(chan proto.Frame),
	}
	go c.listen(ctx)
	status, err := c.check(ctx)
	c.right = a.session.Context()
	if err != nil {
		c.tell(proto.AsError(err))
	} else {
		c.tell(proto.Exited{Status: status})
	}
}

// check runs the call if it may.
func (c *call) check(ctx context.Context) (int, error) {
	s := c.session
	record := audit.Record{Kind: audit.Exec, Tool: c.request.Tool, Cwd: string(c.request.Dir), CallerPID: c.caller.PID}
	record.CallerExe, _ = os.Readlink(c.callerExe())
	if config.On(c.view.Audit.IncludeArgs, true) {
		record.Args = c.request.Args
	}
	done, err := s.Begin(s.Limits.Tools)
	if err != nil {
		return 0, c.door.Policy.Refuse(s, record, err)
	}
	defer done()
	defer func() { _ = c.pinned.Close() }()
	// Nobody is asked about a call that could not run.
	if record.Rule, err = c.inspect(); err != nil {
		return 0, c.door.Policy.Refuse(s, record, err)
	}
	permit, err := c.door.Policy.Check(ctx, s, policy.Request{
		Act:    authority.Run{Tool: c.request.Tool, Args: c.request.Args},
		Record: record,
		Exact:  c.exact(),
		Notify: func(message string) { c.tell(proto.Notice{Message: message}) },
	})
	if err != nil {
		return 0, err
	}
	defer permit.Release()
	c.right = permit.Context()
	defer context.AfterFunc(permit.Context(), func() { c.cancel(context.Cause(permit.Context())) })()
	if permit.View() != c.view {
		c.view = permit.View()
		if record.Rule, err = c.inspect(); err != nil {
			return 0, c.door.Policy.Refuse(s, record, err)
		}
	}
	return c.run(ctx, permit)
}

func (c *call) callerExe() string { return "/proc/" + strconv.Itoa(c.caller.PID) + "/exe" }

// inspect takes the tool from the call's view, checks the programs at both ends, and names the rule that fails.
func (c *call) inspect() (rule string, err error) {
	var ok bool
	if c.tool, ok = c.view.Tool(c.request.Tool); !ok {
		return "", nil // Check says why
	}
	key := "tools." + c.tool.Name
	if c.view.VerifiesCaller && c.caller.PID != 0 {
		if err := c.door.verifyCaller(c.callerExe()); err != nil {
			const key = "security.deny_unverified_caller_exe"
			return key, proto.Refusal(fmt.Sprintf(
				"the caller cannot be verified as claw-shim (%v); call the tool through its shim, or turn off %s",
				err, key))
		}
	}
	if err := c.openGranted(c.view, c.tool.Name); err != nil {
		return key, err
	}
	c.install, err = c.jail.Install(string(c.tool.Binary), c.session.Root().Launcher != proto.None)
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("%s is not installed; install it, or correct %s.binary and start a new session",
			c.tool.Binary, key)
	}
	if err != nil || c.tool.SHA256 == "" {
		return key + ".binary", err
	}
	_ = c.pinned.Close()
	var sum string
	if c.pinned, sum, err = c.door.pins.open(c.install.Program); err == nil && sum != c.tool.SHA256 {
		err = proto.Refusal(fmt.Sprintf(
			"%s does not match %s.sha256; if you changed or upgraded it, run `clawagent pin %s` and start a new session",
			c.tool.Binary, key, c.tool.Name))
	}
	return key + ".sha256", err
}

// guards returns those of the call's jail.
func (c *call) guards() []guard.Rule {
	rules := c.follow()
	if len(c.tool.Hide) == 0 {
		return rules
	}
	guards := c.door.Guards(c.session)
	for _, path := range c.tool.Hide {
		what := "a path in tools." + c.tool.Name + ".hide"
		guards = append(guards, proto.Guard{Path: string(path), What: what, Hide: true})
	}
	return c.jail.Rules(guards)
}
