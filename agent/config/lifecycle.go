package config

import (
	"cmp"
	"slices"
	"time"

	"clawagent/proto"
)

// A Lifecycle runs a tool on an event, in each session that has the tool.
type Lifecycle struct {
	Event   proto.Event `yaml:"event"`
	Tool    string      `yaml:"tool"`
	Args    []string    `yaml:"args"`
	Inject  bool        `yaml:"inject"` // hand its output to the agent
	Timeout Duration    `yaml:"timeout"`
}

func (c *Config) checkLifecycle(d *decoder) {
	events := []proto.Event{
		proto.SessionStart,
		proto.SessionEnd,
		proto.Startup,
		proto.NewConversation,
		proto.Heartbeat,
		proto.Compaction,
		proto.BeforeReset,
		proto.Weekly,
	}
	for i := range c.Lifecycle {
		key := item("lifecycle", i)
		l := &c.Lifecycle[i]
		if l.Event == "" || l.Tool == "" {
			d.fail(key, "needs an event and a tool; write {event: session_start, tool: NAME}")
			continue
		}
		d.oneOf(key+".event", string(l.Event), Strings(events)...)
		d.refer(key+".tool", l.Tool, "tools", Names(c.Tools))
		if !slices.ContainsFunc(
			Names(c.Profiles),
			func(name string) bool { return slices.Contains(c.Profiles[name].Tools, l.Tool) },
		) {
			d.warn(key+".tool", "no profile has this tool, so it never runs; add it to one")
		}
		if l.Inject && l.Event == proto.SessionEnd {
			d.fail(key+".inject", "no agent is left to read it when a session ends; remove it")
		}
		if d.has(key+".timeout") && l.Timeout == 0 {
			d.fail(key+".timeout", "must be above zero; remove it for the default of 15s")
		}
		l.Timeout = cmp.Or(l.Timeout, Duration(15*time.Second))
	}
}
