package doctor

import (
	"slices"

	"clawagent/agent/config"
)

func (d *doctor) checkEgress() {
	for _, name := range config.Names(d.config.Profiles) {
		if slices.Contains(d.config.Profiles[name].Egress, "*") {
			d.add(Note, "profile "+name, "has '*' in its egress, so a session can send data to any public host",
				"clawagent init --egress ask --profile "+name)
		}
	}
}
