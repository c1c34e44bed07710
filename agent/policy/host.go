package policy

import (
	"fmt"

	"clawagent/agent/policy/authority"

	"golang.org/x/net/idna"
)

// aboutHost returns a request as it is put to a person who is to decide on its host alone,
// so that all connections to one host share a prompt.
func (r Request) aboutHost(host *authority.Unlisted) Request {
	r.Body = nil
	r.Exact = "connect to " + host.Egress
	// Either spelling alone can mislead: one is unreadable, and the other can imitate a known name.
	if shown, err := idna.ToUnicode(host.Host); err == nil && shown != host.Host {
		r.Exact += fmt.Sprintf(", an international name that reads %s", shown)
	}
	return r
}
