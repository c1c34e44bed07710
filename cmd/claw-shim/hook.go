package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"clawagent/sandbox/shim/hook"
)

const hookUsage = `Usage: claw-shim hook claude|codex|openclaw|cursor|copilot|gemini [FLAGS]

Reads one of the host's events on stdin, and answers in the host's own form.

  --timeout 150s    How long the host waits for this hook.
  --event NAME      The event, for a host whose payload does not name it.
  --allow-outside   Let calls pass when the host runs outside claw-run.
`

// runHook exits with 2 if it cannot even answer, which every host takes for "deny".
func runHook(args []string) int {
	o, err := hookOptions(args)
	if err == nil {
		err = hook.Answer(o, os.Stdin, os.Stdout)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "clawagent: %v\n\n%s", err, hookUsage)
		return 2
	}
	return 0
}

func hookOptions(args []string) (o hook.Options, err error) {
	for ; len(args) > 0; args = args[1:] {
		name, value, joined := strings.Cut(args[0], "=")
		if (name == "--timeout" || name == "--event") && !joined && len(args) > 1 {
			value = args[1]
			args = args[1:]
		}
		switch {
		case name == "--timeout":
			if o.Timeout, err = time.ParseDuration(value); err != nil || o.Timeout <= 0 {
				return o, fmt.Errorf("--timeout %q is not a time such as 30s", value)
			}
		case name == "--event":
			o.Event = value
		case name == "--allow-outside" && !joined:
			o.AllowOutside = true
		case o.Host == "" && !strings.HasPrefix(name, "-"):
			o.Host = args[0]
		default:
			return o, fmt.Errorf("unexpected argument %q", args[0])
		}
	}
	return o, nil
}
