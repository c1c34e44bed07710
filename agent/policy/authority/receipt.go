package authority

import "clawagent/agent/config"

// Snapshots reports whether the workspace is recorded before the session starts.
func (v *View) Snapshots() bool { return config.On(v.opened.Profiles[v.Profile].Snapshot, false) }

// Holds reports whether what the session leaves for git to run is moved aside.
func (v *View) Holds() bool { return config.On(v.opened.Profiles[v.Profile].Hold, false) }
