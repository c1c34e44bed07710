package authority

import (
	"bytes"

	"clawagent/agent/config"
)

// An Origin is a config as it was read. It is part of the saved state of approvals.
type Origin struct {
	Path string `json:"path"`
	Text []byte `json:"text"`
}

// Equal reports whether two origins give the same rules.
func (o Origin) Equal(other Origin) bool {
	return o.Path == other.Path && bytes.Equal(o.Text, other.Text)
}

// Origin returns the config that was in force when the view was made.
func (v *View) Origin() Origin { return Origin{v.now.Path, v.now.Text} }

// Under returns the view as it would be with another config in force. It is
// for finding out what a rule's name meant then, and must permit nothing.
func (v *View) Under(c *config.Config) *View {
	var parent *View
	if v.parent != nil {
		parent = v.parent.Under(c)
	}
	return Compute(c, Basis{Profile: v.Profile, Opened: v.opened, Scope: v.Scope}, parent)
}
