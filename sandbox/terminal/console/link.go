package console

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"clawagent/proto"
)

const retryEvery = 250 * time.Millisecond

// A link is the console's own connection to the daemon, through restarts.
type link struct {
	// frames gets what the daemon sends, and an empty frame when it has gone. It is closed when no daemon will send more.
	frames chan proto.Frame
	client atomic.Pointer[proto.Client]
}

func (l *link) connect() error {
	client, err := proto.DialControl()
	if err != nil {
		return err
	}
	if _, err := client.Call(proto.Attend{}, &proto.Done{}); err != nil {
		_ = client.Close()
		return err
	}
	l.client.Store(client)
	return nil
}

// follow returns when ctx ends, or when a daemon refuses us because the session is over.
func (l *link) follow(ctx context.Context) {
	defer close(l.frames)
	var err error
	for ctx.Err() == nil {
		if _, refused := errors.AsType[*proto.Error](err); refused {
			return
		}
		if err == nil {
			l.relay(ctx)
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryEvery):
			err = l.connect()
		}
	}
}

func (l *link) relay(ctx context.Context) {
	client := l.client.Load()
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	for {
		frame, err := client.Receive()
		if err != nil {
			frame = proto.Frame{}
		}
		select {
		case l.frames <- frame:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

// answer leaves errors to relay, which sees the same broken connection.
func (l *link) answer(id string, choice proto.Choice) {
	client := l.client.Load()
	go func() { _ = client.Send(proto.Answer{ID: id, Choice: choice}) }()
}
