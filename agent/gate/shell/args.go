package shell

import (
	"slices"
	"strings"

	"clawagent/agent/gate/words"
)

type option struct{ name, value string }

// A command is a program's arguments, sorted into options and operands.
type command struct {
	name     string
	args     []string
	options  []option
	operands []string
}

// split reads arguments as getopt does. The options in valued take a value.
func split(name string, args []string, valued words.List) command {
	return command{name: name, args: args}.parse(valued, false)
}

// leading is split for a program whose options end at its first operand.
func leading(name string, args []string, valued words.List) command {
	return command{name: name, args: args}.parse(valued, true)
}

func (c command) parse(valued words.List, stop bool) command {
	for rest := c.args; len(rest) > 0; {
		arg := rest[0]
		rest = rest[1:]
		next := func() (value string) {
			if len(rest) > 0 {
				value = rest[0]
				rest = rest[1:]
			}
			return value
		}
		switch name, value, joined := strings.Cut(arg, "="); {
		case arg == "--":
			c.operands = append(c.operands, rest...)
			rest = nil
		case len(arg) < 2 || arg[0] != '-':
			c.operands = append(c.operands, arg)
			if stop {
				c.operands = append(c.operands, rest...)
				rest = nil
			}
		case arg[1] == '-' || len(name) > 2 && valued.Has(name):
			if !joined && valued.Has(name) {
				value = next()
			}
			c.options = append(c.options, option{name, value})
		default:
			for i := 1; i < min(len(arg), 32); i++ {
				o := option{name: "-" + arg[i:i+1]}
				if valued.Has(o.name) {
					o.value = arg[i+1:]
					i = len(arg)
					if o.value == "" {
						o.value = next()
					}
				}
				c.options = append(c.options, o)
			}
		}
	}
	return c
}

func (c command) has(names words.List) bool {
	return slices.ContainsFunc(c.options, func(o option) bool { return names.Has(o.name) })
}

func (c command) values(names words.List) (values []string) {
	for _, o := range c.options {
		if names.Has(o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

// operand returns the nth operand, or "".
func (c command) operand(n int) string {
	if n < len(c.operands) {
		return c.operands[n]
	}
	return ""
}

// from returns the operands from the nth on.
func (c command) from(n int) []string { return c.operands[min(n, len(c.operands)):] }

// says reports whether one of the first few operands, where subcommands are, is in a list.
func (c command) says(verbs words.List) bool {
	return verbs.HasAny(c.operands[:min(len(c.operands), 4)])
}

// rehearses reports whether the command only says what it would do.
func (c command) rehearses() bool {
	return c.has("--help --dryrun") ||
		slices.ContainsFunc(c.values("--dry-run"), func(v string) bool { return v != "false" && v != "none" })
}
