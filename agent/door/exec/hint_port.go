package exec

import (
	"fmt"
	"regexp"
)

var (
	refusedConnection = regexp.MustCompile(`(?i)connection refused|ECONNREFUSED|(?:couldn't|could not|can't) connect`)
	localPort         = regexp.MustCompile(`(?:localhost|127\.0\.0\.1)\b.{0,40}?(?::|port )(\d{4,5})\b`)
)

// portHint guesses that a failed tool wanted a service on the host's loopback, or returns "".
func (c *call) portHint(complaint string) string {
	if c.tool.Network == "host" || !refusedConnection.MatchString(complaint) {
		return ""
	}
	port := localPort.FindStringSubmatch(complaint)
	if port == nil {
		return ""
	}
	const format = "the jail has a 127.0.0.1 of its own. If %s should reach the host's port %s, " +
		"add `ports: [%[2]s]` under tools.%[1]s and start a new session"
	return fmt.Sprintf(format, c.tool.Name, port[1])
}
