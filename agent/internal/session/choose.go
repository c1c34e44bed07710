package session

import (
	"clawagent/agent/config"
	"clawagent/sandbox/guard"
)

// profileFor returns the profile whose workspaces hold a folder most closely, or else the default.
func profileFor(c *config.Config, folder string) string {
	chosen := config.DefaultProfile
	var deepest string
	for _, name := range config.Names(c.Profiles) {
		for _, path := range c.Profiles[name].Workspaces {
			dir := guard.Real(string(path))
			if folder != "" && guard.Within(folder, dir) && len(dir) > len(deepest) {
				chosen = name
				deepest = dir
			}
		}
	}
	return chosen
}
