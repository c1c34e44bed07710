package redis

import (
	"regexp"
	"slices"
	"strings"

	"clawagent/agent/door/db"
	"clawagent/agent/policy/rule"
	"clawagent/internal/printable"
)

// connectionCommands concern only the client's own connection, and pass whatever the rules say.
var connectionCommands = strings.Fields(`asking auth command discard echo exec hello multi ping punsubscribe quit
	readonly readwrite select sunsubscribe unsubscribe unwatch acl|whoami client|caching client|getname
	client|getredir client|id client|info client|maint_notifications client|no-touch client|reply client|setinfo
	client|setname client|capa`)

// The commands that are refused unless a rule names them.
var (
	adminCommands = strings.Fields(`acl cluster|meet cluster|replicate config debug failover migrate module
		monitor psync replconf replicaof sentinel shutdown slaveof slowlog sync`)
	otherDatabases = strings.Fields(`flushall move swapdb`)
	// These are refused only where there are rules, which could not see the keys that they reach.
	unseenKeys = strings.Fields(`eval eval_ro evalsha evalsha_ro fcall fcall_ro flushdb`)
	// These take a script, which can choose another database. Only the plain way to do so is seen.
	scripts = strings.Fields(`eval eval_ro script|load function|load`)
	selects = regexp.MustCompile(`(?i)call\s*\(\s*["']select["']`)
)

// read returns what is to be checked of a command. Its text has the keys, and no value.
func read(command []string, server db.Server) db.Statement {
	name := strings.ToLower(command[0])
	args := command[1:]
	words := []string{strings.ToUpper(name)}
	subcommand := name
	if len(args) > 0 && slices.Contains(hasSubcommands, name) {
		subcommand += "|" + strings.ToLower(args[0])
		words = append(words, strings.ToUpper(args[0]))
	}
	is := func(list []string) bool { return slices.Contains(list, name) || slices.Contains(list, subcommand) }
	has := func(option string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return strings.EqualFold(arg, option) })
	}

	var s db.Statement
	keys := keysOf(name, args)
	switch {
	case name == "reset":
		s.Forbidden = "RESET would drop the login; open a new connection"
	case name == "select" && !slices.Equal(args, []string{server.Database.Database}):
		s.Forbidden = "the config fixes the database (" + server.Database.Database + "); leave out SELECT"
	case is(connectionCommands):
		s.Text = printable.Command(words...)
		return s
	case is(adminCommands):
		s.Unsafe = "this command can reveal or change logins, or copy the data elsewhere"
		keys = nil // they may hold a password
	case is(otherDatabases), name == "copy" && has("db"), is(scripts) && slices.ContainsFunc(args, selects.MatchString):
		s.Unsafe = "this command reaches beyond the database that the config fixes"
	case server.Redis != nil && (is(unseenKeys) || strings.HasPrefix(name, "sort") && (has("by") || has("get"))):
		s.Unsafe = "this command can reach keys that it does not name"
	}
	for _, key := range keys {
		s.Ops = append(s.Ops, rule.Op{Verb: name, Object: key})
	}
	if len(keys) == 0 {
		s.Ops = []rule.Op{{Verb: name, Object: "-"}}
	}
	// The other arguments of a command that we do not know may be values.
	if _, known := finders[name]; !known {
		keys = part(0, 1)(keys)
	}
	s.Logged = s.Ops[:max(len(keys), 1)]
	words = append(words, keys...)
	s.Text = printable.Command(words...)
	return s
}

var hasSubcommands = strings.Fields(`acl client cluster command config function memory module object pubsub
	script slowlog xgroup xinfo`)
