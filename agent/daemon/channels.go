package daemon

import (
	"context"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"clawagent/agent/config"
	"clawagent/agent/door/egress"
	"clawagent/agent/door/http/ca"
	"clawagent/agent/policy/approval/channel"
	"clawagent/agent/policy/approval/command"
	"clawagent/agent/policy/approval/notify"
	"clawagent/agent/policy/approval/ntfy"
	"clawagent/agent/policy/approval/telegram"
	"clawagent/agent/policy/authority"
	"clawagent/proto"
)

// A remoteChannel asks a person who is not at this machine.
type remoteChannel interface {
	notify.Notifier
	Problem() error
	Test(context.Context) (warning string, err error)
}

// channels are the remote channels of the config in force.
type channels struct {
	mu       sync.Mutex
	life     context.Context
	settings config.Approvals
	running  map[notify.Via]runningChannel
}

type runningChannel struct {
	remoteChannel
	stop func()
}

// configureChannels starts and stops channels. One whose keys are the same goes on, so that nothing is asked twice.
func (d *daemon) configureChannels(c *config.Config) {
	all := &d.channels
	all.mu.Lock()
	defer all.mu.Unlock()
	was, now := all.settings, c.Approvals
	all.settings = now
	queue := d.policy.Approvals
	if !reflect.DeepEqual(was.Ntfy, now.Ntfy) {
		d.replaceChannel(notify.Ntfy, now.Ntfy != nil, func(life context.Context) remoteChannel {
			topic := ntfy.New(life, queue, *now.Ntfy, d.channelAccess(life, now.Ntfy.URL, now.Ntfy.Token))
			go topic.Run()
			return topic
		})
	}
	if !reflect.DeepEqual(was.Telegram, now.Telegram) {
		d.replaceChannel(notify.Telegram, now.Telegram != nil, func(life context.Context) remoteChannel {
			bot := telegram.New(life, queue, *now.Telegram, d.channelAccess(life, now.Telegram.URL, now.Telegram.Token))
			go bot.Run()
			return bot
		})
	}
	if !reflect.DeepEqual(was.Command, now.Command) {
		d.replaceChannel(notify.Command, now.Command != nil, func(life context.Context) remoteChannel {
			program := command.New(life, *now.Command)
			queue.Offer(life, program)
			return program
		})
	}
}

func (d *daemon) replaceChannel(name notify.Via, wanted bool, start func(context.Context) remoteChannel) {
	all := &d.channels
	if old, ok := all.running[name]; ok {
		old.stop()
		delete(all.running, name)
	}
	if !wanted {
		return
	}
	life, cancel := context.WithCancel(all.life)
	place := start(life)
	detach := d.policy.Approvals.Attach(place)
	all.running[name] = runningChannel{place, func() {
		detach()
		cancel()
	}}
}

// channelAccess follows the config in force, for its proxy and its roots.
func (d *daemon) channelAccess(life context.Context, server config.ChannelURL, credential string) channel.Access {
	var mu sync.Mutex
	var dialer *egress.Dialer
	var madeFor *config.Config
	current := func() (*egress.Dialer, error) {
		mu.Lock()
		defer mu.Unlock()
		if c := d.sessions.Config(); c != madeFor {
			roots, err := ca.LoadRoots(string(c.HTTPProxy.UpstreamCA))
			if err != nil {
				return nil, err
			}
			dialer = egress.New(life, authority.ChannelNetwork(c, server), roots)
			madeFor = c
		}
		return dialer, nil
	}
	return channel.Access{
		Send: func(r *http.Request) (*http.Response, error) {
			way, err := current()
			if err != nil {
				return nil, err
			}
			return way.Send(r, server.Endpoint)
		},
		Token: func(ctx context.Context) (string, error) {
			if credential == "" {
				return "", nil
			}
			token, err := d.secrets.Get(ctx, credential, nil)
			return strings.TrimSpace(token), err
		},
	}
}

// describeChannels has each channel looked at, in the order of their names.
func (d *daemon) describeChannels(look func(remoteChannel) (warning string, err error)) []proto.Channel {
	d.channels.mu.Lock()
	running := maps.Clone(d.channels.running)
	d.channels.mu.Unlock()
	list := make([]proto.Channel, len(running))
	var all sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(running)) {
		all.Go(func() {
			problem, err := look(running[name])
			if err != nil {
				problem = err.Error()
			}
			list[i] = proto.Channel{Name: string(name), Up: err == nil, Problem: d.policy.Printable(problem)}
		})
	}
	all.Wait()
	return list
}

// channelStatus returns nil if there are no channels.
func (d *daemon) channelStatus() *[]proto.Channel {
	list := d.describeChannels(func(place remoteChannel) (string, error) { return "", place.Problem() })
	if len(list) == 0 {
		return nil
	}
	return &list
}

func (d *daemon) testChannels(ctx context.Context) []proto.Channel {
	return d.describeChannels(func(place remoteChannel) (string, error) { return place.Test(ctx) })
}
