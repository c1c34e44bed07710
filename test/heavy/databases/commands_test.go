//go:build heavy

package databases_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"clawagent/agent/door/db"
	door "clawagent/agent/door/db/redis"
	"clawagent/test/internal/rig"
)

// A command is a row of the reply to COMMAND.
type command struct {
	name              string
	flags, categories []string
	first, last, step int // of its keys
	subcommands       []command
}

func (c *command) UnmarshalJSON(text []byte) error {
	var skipped json.RawMessage
	return json.Unmarshal(text, &[]any{
		&c.name, &skipped, &c.flags, &c.first, &c.last, &c.step, &c.categories, &skipped, &skipped, &c.subcommands,
	})
}

// onlySlow are those that the servers call dangerous for their cost, or for what they say of the server.
var onlySlow = strings.Fields("info keys lastsave role sort sort_ro")

func TestRedisDefaultAgreesWithTheServersCommands(t *testing.T) {
	t.Parallel()
	rig.Need(t, "redis-server", "redis-cli")
	for _, server := range []string{
		"redis-server", rig.HeavyFile(t, "databases/redis/bin/redis-server"), rig.HeavyFile(t, "databases/valkey/bin/valkey-server"),
	} {
		w := rig.New(t)
		w.Serve(server+" --port 0 --unixsocket socket --save ''", "redis-cli -s socket ping")
		var top, all []command
		must(t, json.Unmarshal([]byte(w.Sh("redis-cli -s socket -2 --json command").OK().Stdout), &top))
		for _, c := range top {
			if all = append(all, c.subcommands...); len(c.subcommands) == 0 {
				all = append(all, c)
			}
		}
		passing := 0
		for _, c := range all {
			if judge(t, c) {
				passing++
			}
		}
		if t.Logf("%s: %d of %d pass", server, passing, len(all)); passing < 200 {
			t.Error("that is too few for everyday work")
		}
	}
}

// judge reports whether a command passes by default. If so, it must be harmless, and rules must see each of its keys.
func judge(t *testing.T, c command) (passes bool) {
	words := strings.Split(c.name, "|")
	for len(words) < 7 {
		words = append(words, "argument"+strconv.Itoa(len(words)))
	}
	s := door.Read(words, db.Server{})
	if s.Unlisted || s.Unsafe != "" || s.Forbidden != "" {
		return false
	}
	dangerous := slices.Contains(c.flags, "admin") || slices.Contains(c.categories, "@dangerous")
	if dangerous && !slices.Contains(onlySlow, c.name) {
		t.Errorf("%s passes, though the server calls it dangerous", c.name)
	}
	if c.last < 0 {
		c.last += len(words)
	}
	for i := c.first; 0 < i && i <= c.last && c.name != "sunsubscribe"; i += c.step {
		if !slices.Contains(strings.Fields(s.Text), words[i]) {
			t.Errorf("%s has a key at %d, and is read as %s", c.name, i, s.Text)
		}
	}
	return true
}
