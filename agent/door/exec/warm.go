package exec

import "time"

// warmDelay leaves the machine to the session's own start.
const warmDelay = 250 * time.Millisecond

// warm builds jails for the session's tools before their first calls. Most tools share one.
func (a *Attachment) warm() {
	view := a.session.View()
	for _, name := range view.Scope.Tools {
		c := &call{Attachment: a}
		c.tool, _ = view.Tool(name)
		if !c.confined() || c.tool.SHA256 != "" {
			continue
		}
		if c.findInstall() != nil {
			continue // its call says why
		}
		if !a.jail.Expect(c.jailSpec()) {
			return
		}
	}
}
