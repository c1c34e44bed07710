package webhook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"clawagent/agent/config"
	"clawagent/agent/session"
	"clawagent/internal/redact"
	"clawagent/internal/sys"
	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// inherited is all of the daemon's environment that a run gets.
var inherited = []string{
	"HOME",
	"USER",
	"LOGNAME",
	"PATH",
	"LANG",
	"LC_ALL",
	"TZ",
	"XDG_RUNTIME_DIR",
	"XDG_CONFIG_HOME",
	"XDG_DATA_HOME",
	"XDG_STATE_HOME",
}

// openTimeout is how long claw-run has to open its session, whose lifetime then takes over.
const openTimeout = time.Minute

// execute runs the agent under claw-run, and returns when nothing of it is left.
func (d *Door) execute(r *run) (*Result, error) {
	if r.config == nil {
		return nil, errors.New("webhooks were turned off while the run was queued")
	}
	agent, listed := r.config.Webhook.Agent(r.Agent)
	if !listed {
		return nil, errors.New("the agent was taken out of the config while the run was queued")
	}
	if _, err := os.Stat(cmp.Or(string(agent.Workspace), "/")); err != nil {
		return nil, fmt.Errorf("the agent has no workspace (%w); make the folder", err)
	}
	text := r.message
	if agent.Command == nil && r.event != "" { // OpenClaw's model sees the message alone
		text = append([]byte("X-GitHub-Event: "+r.event+"\n\n"), text...)
	}
	message, err := sys.Seal("message", bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	defer message.Close()
	if _, err := message.Seek(0, 0); err != nil {
		return nil, err
	}
	cmd := d.command(r, agent, message)
	limit := int(r.config.Webhook.MaxOutput)
	stdout := &capture{limit: limit}
	stderr := &capture{limit: limit}
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.WaitDelay = 5 * time.Second
	opened := func() *session.Session {
		d.mu.Lock()
		defer d.mu.Unlock()
		return r.session
	}
	cmd.Cancel = func() error {
		// The sandbox would follow claw-run by itself, but only some time later.
		if s := opened(); s != nil {
			s.Owner.KillBelow()
		}
		return cmd.Process.Kill()
	}
	stuck := time.AfterFunc(openTimeout, func() {
		if opened() == nil {
			r.stop(errors.New("claw-run opened no session within a minute"))
		}
	})
	defer stuck.Stop()

	// The kernel sends the signal of a parent's death when the thread that forked ends.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGKILL}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	d.mu.Lock() // Claim must not look before the pid is set
	if err = cmd.Start(); err == nil {
		r.pid = cmd.Process.Pid
	}
	d.mu.Unlock()
	if err != nil {
		return nil, cmp.Or(context.Cause(r.ctx), err)
	}
	_ = cmd.Wait()

	result := newResult(d.Policy.Known(), stdout, stderr)
	code := cmd.ProcessState.ExitCode()
	// A revoke may end the command's last tool, and so the command, before it ends the run.
	if s := opened(); s != nil {
		err = endingOf(s)
	}
	if err = cmp.Or(err, context.Cause(r.ctx)); err != nil || code < 0 {
		return result, err
	}
	result.ExitCode = &code
	lines := strings.Split(strings.TrimSpace(result.Stderr), "\n")
	if cause, ours := strings.CutPrefix(lines[len(lines)-1], "claw-run: "); ours && code >= proto.StatusFailed &&
		code <= 127 {
		return result, errors.New(cause)
	} else if code != 0 && agent.Command == nil && !r.config.ShowsOpenClaw(agent) {
		return result, &ending{failed, fmt.Sprintf("OpenClaw failed, and its config is not in the sandbox; add it to profiles.%s.read", agent.Profile)}
	}
	return result, nil
}

// command returns claw-run's command line. Nothing in it comes from the message.
func (d *Door) command(r *run, agent config.WebhookAgent, message *os.File) *exec.Cmd {
	ttl := min(agent.Timeout, r.config.Profiles[agent.Profile].TTL)
	cmd := exec.CommandContext(r.ctx, d.ClawRun, "--profile="+agent.Profile, "--name=webhook-"+r.Agent+"-"+short(r.ID),
		"--ttl="+time.Duration(ttl).String())
	// Under claw-run, a folder that holds the home is no workspace.
	cmd.Dir = "/"
	if agent.Workspace != "" {
		cmd.Dir = string(agent.Workspace)
		cmd.Args = append(cmd.Args, "--workspace="+string(agent.Workspace))
	}
	if agent.Tainted {
		cmd.Args = append(cmd.Args, "--tainted")
	}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	if r.event != "" {
		cmd.Env = append(cmd.Env, "CLAW_WEBHOOK_EVENT="+r.event)
	}
	words := agent.Command
	if words == nil {
		words = openClawCommand(r.config.Webhook)
		cmd.Env = append(cmd.Env, openClawEnv(r.config.Webhook)...)
	}
	for name, value := range agent.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
		cmd.Args = append(cmd.Args, "--list-env="+name)
	}
	if slices.ContainsFunc(
		words,
		func(word config.Template) bool { return slices.Contains(word.Names(), config.MessageFile) },
	) {
		cmd.Args = append(cmd.Args, "--message-fd=3")
		cmd.ExtraFiles = []*os.File{message}
	} else {
		cmd.Stdin = message
	}
	cmd.Args = append(cmd.Args, "--")
	// Only claw-run learns where the sandbox can keep a file, so it fills that one in.
	values := map[string]string{
		config.MessageFile: "{{message_file}}",
		config.AgentName:   r.Agent,
		config.SessionID:   r.Conversation,
		config.EventName:   r.event,
	}
	for _, word := range words {
		cmd.Args = append(cmd.Args, word.Fill(values))
	}
	return cmd
}

// A capture keeps the start of a stream, and lets the rest pass.
type capture struct {
	limit int
	text  []byte
	cut   bool
}

func (c *capture) Write(p []byte) (int, error) {
	n := min(len(p), c.limit-len(c.text))
	c.text = append(c.text, p[:n]...)
	c.cut = c.cut || n < len(p)
	return len(p), nil
}

func (c *capture) masked(secrets *redact.Set) string {
	var text strings.Builder
	w := secrets.Writer(&text)
	// After a cut, what the writer holds back may be the first half of a secret.
	_, _ = w.Write(c.text)
	if !c.cut {
		_ = w.Close()
	}
	return text.String()
}

func newResult(secrets *redact.Set, stdout, stderr *capture) *Result {
	r := &Result{Stdout: stdout.masked(secrets), Stderr: stderr.masked(secrets), Truncated: stdout.cut || stderr.cut}
	// It must also be within the limit on nesting once it is inside the state.
	if text := []byte(r.Stdout); !stdout.cut && utf8.Valid(text) && json.Valid(text) &&
		json.Valid([]byte("["+r.Stdout+"]")) {
		r.JSON = text
		r.Stdout = ""
	}
	return r
}
