package exec

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"clawagent/agent/audit"
	"clawagent/agent/door/mcp"
	"clawagent/agent/policy"
	"clawagent/agent/policy/authority"
	"clawagent/agent/policy/rule"
)

// maxWaiting bounds the messages of one server that await a person.
const maxWaiting = 16

// A conversation stands between a client and an MCP server that runs as a tool, and judges each message.
type conversation struct {
	call    *call
	replies *mcp.Replies
	server  *os.File // its input
	work    sync.WaitGroup

	mu      sync.Mutex
	waiting map[*mcp.Request]context.CancelCauseFunc
}

var errCancelled = errors.New("the client cancelled it")

func newConversation(c *call) *conversation {
	return &conversation{call: c, waiting: map[*mcp.Request]context.CancelCauseFunc{}}
}

// filter returns what the server's masked output goes through on its way to the client.
func (v *conversation) filter(client io.Writer) io.WriteCloser {
	v.replies = mcp.NewReplies(client, func(op rule.Op) bool { return v.effect([]rule.Op{op}) == rule.Deny })
	return v.replies
}

func (v *conversation) act(ops []rule.Op) authority.Message {
	return authority.Message{Tool: v.call.request.Tool, Ops: ops}
}

func (v *conversation) effect(ops []rule.Op) rule.Effect {
	s := v.call.session
	return s.View().Decide(v.act(ops), s.Tainted()).Effect
}

// listen relays the client's messages until it has no more, and then closes the server's input.
func (v *conversation) listen(ctx context.Context, client io.Reader) {
	defer v.server.Close()
	defer v.work.Wait()
	from := bufio.NewReader(client)
	for {
		line, err := mcp.ReadLine(from, mcp.MaxMessage)
		if len(line) > mcp.MaxMessage {
			v.refuseLong(line)
			for errors.Is(err, mcp.ErrTooLong) {
				_, err = mcp.ReadLine(from, mcp.MaxMessage)
			}
		} else if len(bytes.TrimSpace(line)) > 0 {
			v.take(ctx, line)
		}
		if err != nil {
			return
		}
	}
}

func (v *conversation) refuseLong(start []byte) {
	const format = "an MCP message is over the limit of %d MiB that rules can judge; send less at once"
	v.refuse(mcp.Guess(start), mcp.CodeInvalid, fmt.Errorf(format, mcp.MaxMessage>>20))
}

// take keeps the messages in order, but lets others overtake one that awaits a person.
func (v *conversation) take(ctx context.Context, line []byte) {
	request, err := mcp.Parse(line)
	if err != nil {
		v.refuse(request, mcp.CodeInvalid, err)
		return
	}
	// Python's servers end a line at a carriage return too, and would find a second message there.
	line = append(bytes.ReplaceAll(bytes.TrimSpace(line), []byte("\r"), []byte(" ")), '\n')
	v.cancelWaiting(request)
	switch {
	case len(request.Ops) == 0:
		_, _ = v.server.Write(line)
	case v.effect(request.Ops) == rule.Ask:
		v.await(ctx, request, line)
	default:
		v.pass(ctx, request, line)
	}
}

// cancelWaiting withdraws the questions that a message cancels, so that a late yes runs nothing.
func (v *conversation) cancelWaiting(by *mcp.Request) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for request, cancel := range v.waiting {
		if by.Cancels(request) {
			cancel(errCancelled)
		}
	}
}

func (v *conversation) await(ctx context.Context, request *mcp.Request, line []byte) {
	ctx, cancel := context.WithCancelCause(ctx)
	v.mu.Lock()
	full := len(v.waiting) == maxWaiting
	if !full {
		v.waiting[request] = cancel
	}
	v.mu.Unlock()
	if full {
		cancel(nil)
		v.refuse(request, mcp.CodeRefused, fmt.Errorf("%d calls await approval already; wait for those", maxWaiting))
		return
	}
	v.work.Go(func() {
		defer cancel(nil)
		defer v.call.door.Policy.Recover(v.call.session)
		v.pass(ctx, request, line)
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.waiting, request)
	})
}

func (v *conversation) pass(ctx context.Context, request *mcp.Request, line []byte) {
	c := v.call
	permit, err := c.door.Policy.Check(ctx, c.session, policy.Request{
		Act:    v.act(request.Ops),
		Record: v.record(request),
		Exact:  c.request.Tool + " to " + rule.ShowOps(request.Ops),
	})
	if err != nil {
		if ctx.Err() == nil {
			v.replies.Add(request.Refusal(mcp.CodeRefused, "clawagent: "+err.Error()))
		}
		return
	}
	defer permit.Release()
	// A server that does not read must not hold up a reload, or get the message after it.
	defer context.AfterFunc(permit.Context(), func() { c.cancel(context.Cause(permit.Context())) })()
	_, _ = v.server.Write(line)
}

func (v *conversation) record(request *mcp.Request) audit.Record {
	c := v.call
	return audit.Record{
		Kind:      audit.Exec,
		Event:     "mcp",
		Tool:      c.request.Tool,
		CallerPID: c.caller.PID,
		Ops:       rule.OpStrings(request.Ops),
	}
}

// refuse logs and answers a message that is turned down before it can be checked.
func (v *conversation) refuse(request *mcp.Request, code int, cause error) {
	record := v.record(request)
	record.Rule = "invalid_request"
	err := v.call.door.Policy.Refuse(v.call.session, record, cause)
	v.replies.Add(request.Refusal(code, "clawagent: "+err.Error()))
}
