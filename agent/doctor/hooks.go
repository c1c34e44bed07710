package doctor

import (
	"slices"

	"clawagent/agent"
	"clawagent/agent/config"
	"clawagent/agent/hosts"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

func hooked() (found []hosts.Host) {
	for _, name := range hosts.Names() {
		if host, _ := hosts.Find(name); host.Installed() {
			found = append(found, host)
		}
	}
	return found
}

// sharesFolder reports whether the profile lets sessions write to the user's own folder of a host.
func (d *doctor) sharesFolder(host hosts.Host) bool {
	return slices.ContainsFunc(d.config.Profiles[d.Profile].Write, func(path config.Path) bool {
		return guard.Within(guard.Real(host.Dir()), guard.Real(string(path)))
	})
}

func (d *doctor) hasOwnFolder(host hosts.Host) bool {
	return host.HasOwnFolder() && d.config.Profiles[d.Profile].Home == proto.HomePrivate && !d.sharesFolder(host)
}

func (d *doctor) checkHooks() {
	for _, host := range hooked() {
		subject := "hooks " + host.Name
		again := "clawagent init --agent " + host.Name
		problems := host.Check()
		if d.hasOwnFolder(host) {
			problems = host.CheckOwn(d.Profile)
		}
		for _, problem := range problems {
			d.relay(agent.Failure, subject, problem, again)
		}
		if len(problems) == 0 {
			d.ok(subject, "are in place in "+host.Dir())
		}
		if host.HasOwnFolder() && d.sharesFolder(host) {
			d.add(agent.Warning, subject,
				"sessions can change "+host.Dir()+", which "+host.Title+" loads outside too, and read the login there",
				"set `home: private` in the profile, then run "+again+" --profile "+d.Profile)
		}
	}
	if len(hooked()) == 0 {
		d.add(agent.Note, "hooks", "no agent host has them, so its own reads, writes and commands are not checked",
			"clawagent init --agent claude")
	}
}
