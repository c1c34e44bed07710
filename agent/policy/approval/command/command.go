// Package command asks by running a program of the user's.
package command

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"clawagent/agent/policy/approval/notify"
	"clawagent/proto"
)

const (
	maxOutput = 1 << 10
	// grace is how long a program has, after SIGTERM, to take its question down.
	grace = 2 * time.Second
	// testFor is how long doctor waits for a program that is waiting for a person.
	testFor = 3 * time.Second
)

var choices = map[string]proto.Choice{
	"allow": proto.ChooseOnce, "session": proto.ChooseRule, "deny": proto.ChooseDeny, "revoke": proto.ChooseRevoke,
}

// A Notifier runs the program once for each request.
type Notifier struct {
	life context.Context
	args []string

	mu      sync.Mutex
	problem error // of the last run
}

// New returns a notifier whose programs are ended when life ends.
func New(life context.Context, args []string) *Notifier { return &Notifier{life: life, args: args} }

// Reachable implements notify.Notifier.
func (*Notifier) Reachable(_ context.Context, p notify.Prompt) bool { return p.Kind == notify.Request }

// Ask implements notify.Notifier.
func (n *Notifier) Ask(ctx context.Context, p notify.Prompt) error {
	choice, who, err := n.run(ctx, p.Approval)
	switch {
	case ctx.Err() != nil:
		return nil
	case n.life.Err() != nil:
		return errors.New("approvals.command has been changed")
	}
	n.setProblem(err)
	if err != nil {
		return notify.Command.Down()
	}
	by := notify.User(notify.Command)
	if who != "" {
		by.Who = who
	}
	return p.Answer(choice, by)
}

// run returns the program's answer, and whose it says that is.
func (n *Notifier) run(ctx context.Context, request proto.Approval) (choice proto.Choice, who string, err error) {
	request.Waiting = true
	input, err := json.Marshal(request)
	if err != nil {
		return "", "", err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.life, cancel)()
	var output, complaint head
	cmd := exec.CommandContext(ctx, n.args[0], n.args[1:]...)
	cmd.Dir = "/"
	cmd.Stdin = bytes.NewReader(append(input, '\n'))
	cmd.Stdout = &output
	cmd.Stderr = &complaint
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = grace
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		detail := strings.TrimSpace(fmt.Sprintf("%v %.200s", err, complaint))
		return "", "", fmt.Errorf("it failed (%s); correct approvals.command", detail)
	}
	words := strings.Fields(string(output))
	if len(words) == 0 || len(words) > 2 || choices[words[0]] == "" || bytes.ContainsRune(bytes.TrimSpace(output), '\n') {
		return "", "", fmt.Errorf("it printed %.60q; have it print only allow or deny", output)
	}
	return choices[words[0]], strings.Join(words[1:], ""), nil
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutput-len(*h))]...)
	return len(p), nil
}

func (n *Notifier) setProblem(problem error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.problem = problem
}

// Problem returns why the last run gave no answer, or nil. The next request runs it again.
func (n *Notifier) Problem() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.problem
}

// Test runs the program with a request whose answer counts for nothing.
func (n *Notifier) Test(ctx context.Context) (warning string, err error) {
	ctx, cancel := context.WithTimeout(ctx, testFor)
	defer cancel()
	_, _, err = n.run(ctx, proto.Approval{Door: "test", Summary: "a test by clawagent doctor", AskedAt: time.Now()})
	if ctx.Err() != nil {
		err = nil
	}
	n.setProblem(err)
	return "", err
}
