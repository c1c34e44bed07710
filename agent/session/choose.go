package session

import (
	"fmt"
	"path/filepath"

	"clawagent/agent/config"
	"clawagent/sandbox/guard"
)

// profileFor returns the profile whose workspaces hold a folder most closely, or else the default.
func profileFor(c *config.Config, folder string) (string, error) {
	chosen := config.DefaultProfile
	var deepest string
	for _, name := range config.Names(c.Profiles) {
		for _, path := range c.Profiles[name].Workspaces {
			dir, links, err := guard.Trace(string(path))
			if err != nil || folder == "" || !guard.Within(folder, dir) || len(dir) <= len(deepest) {
				continue
			}
			if link := plantable(links); link != "" {
				const format = "profiles.%s.workspaces leads here through the link %q, which a session could have " +
					"made; if it is yours, write %q there instead, or pass --profile"
				return "", fmt.Errorf(format, name, link, dir)
			}
			chosen = name
			deepest = dir
		}
	}
	return chosen, nil
}

// plantable returns a link that lies where a session may have worked, and so chosen the next one's profile.
func plantable(links []string) string {
	for _, link := range links {
		if !guard.Shared(filepath.Dir(link)) {
			return link
		}
	}
	return ""
}
