package doctor

import (
	"fmt"

	"clawagent/agent/config"
)

// unboundKeys names the SSH keys that have no destinations.
func unboundKeys(c *config.Config) (findings []Finding) {
	const format = "the SSH key %s has no hosts, so a session can log in with it to any server that it reaches, " +
		"and sign anything; give it `hosts: [git@HOST]` under profiles.%s.ssh"
	for _, name := range config.Names(c.Profiles) {
		for _, key := range c.Profiles[name].SSH {
			if key.Hosts == nil {
				findings = append(findings, Finding{Level: Warning, Subject: "profile " + name, Message: fmt.Sprintf(format, key.Key, name)})
			}
		}
	}
	return findings
}
