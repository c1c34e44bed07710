package exec

import (
	"time"

	"clawagent/sandbox"
)

// warmDelay leaves the machine to the session's own start.
const warmDelay = 250 * time.Millisecond

// warm builds the jail that most tools need before the session's first call.
func (a *Attachment) warm() {
	if a.session.Err() == nil && len(a.session.View().Scope.Tools) > 0 {
		a.jail.Expect(sandbox.Call{Stage: a.door.Stage, Rules: a.follow()})
	}
}
