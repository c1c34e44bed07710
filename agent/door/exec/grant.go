package exec

import "clawagent/agent/policy/authority"

// openGranted opens the paths of a tool that the session was given while it ran.
func (a *Attachment) openGranted(view *authority.View, tool string) error {
	grant := view.ToolGrant(tool)
	a.mu.Lock()
	defer a.mu.Unlock()
	if grant == "" || a.granted[tool] == grant {
		return nil
	}
	if err := a.jail.SetTool(tool, pathsOf(view, a.session.Workspace).tools[tool]); err != nil {
		return err
	}
	a.granted[tool] = grant
	a.view = nil // so that the next call holds the jail against the view again
	a.paths = jailPaths{}
	return nil
}
