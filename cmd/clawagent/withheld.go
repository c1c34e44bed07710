package main

import (
	"fmt"
	"strings"

	"clawagent/agent/audit"
	"clawagent/internal/printable"
	"clawagent/proto"
)

// printWithheld names the variables that did not enter the latest session that a filter wants.
// Inside a session, that is the session itself.
func printWithheld(wanted func(line []byte) bool) {
	var session string
	var names []string
	if logHidden() {
		session, names = "this session", ownWithheld()
	} else {
		opening := audit.UserFiles().LastOpening(wanted)
		session, names = "session "+opening.Session, opening.Withheld
	}
	if len(names) > 0 {
		fmt.Printf("\nThese variables were not passed to %s: %s\n"+
			"List a harmless one under the profile's pass_env. One that holds a secret enters only by claw-run --pass-env.\n",
			printable.Text(session), printable.Text(strings.Join(names, ", ")))
	}
}

func ownWithheld() []string {
	client, err := proto.DialSession()
	if err != nil {
		return nil
	}
	defer client.Close()
	var answer proto.Explanation
	_, _ = client.Call(proto.Why{}, &answer)
	return answer.Withheld
}
