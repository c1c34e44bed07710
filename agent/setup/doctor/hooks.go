package doctor

import (
	"cmp"
	"os"
	"slices"

	"clawagent/agent/config"
	"clawagent/agent/home"
	"clawagent/agent/setup/hosts"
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

// hostsProfile returns the profile that is tried. Hooks are checked even if the config does not load.
func (d *doctor) hostsProfile() (string, config.Profile) {
	name := cmp.Or(d.Profile, config.DefaultProfile)
	c, err := config.Load(d.Config)
	if err != nil {
		return name, config.Profile{}
	}
	names := config.Names(c.Profiles)
	if d.Profile == "" && len(names) > 0 && !slices.Contains(names, name) {
		name = names[0]
	}
	return name, c.Profiles[name]
}

// sharesFolder reports whether a profile lets sessions write to the user's own folder of a host.
func sharesFolder(profile config.Profile, host hosts.Host) bool {
	return slices.ContainsFunc(profile.Write, func(path config.Path) bool {
		return guard.Within(guard.Real(host.Dir()), guard.Real(string(path)))
	})
}

func (d *doctor) hasOwnFolder(host hosts.Host) bool {
	_, profile := d.hostsProfile()
	return host.HasOwnFolder() && profile.Home == proto.HomePrivate && !sharesFolder(profile, host)
}

func (d *doctor) checkHooks() {
	name, profile := d.hostsProfile()
	for _, host := range hooked() {
		subject := "hooks " + host.Name
		again := "clawagent init --agent " + host.Name
		problems := host.Check()
		if d.hasOwnFolder(host) {
			dir, _ := os.Getwd()
			own, _ := home.Find(name, guard.Real(dir)) // a launch reports a damaged record
			problems = host.CheckOwn(own.Files())
		}
		for _, problem := range problems {
			d.relay(Failure, subject, problem, again)
		}
		if len(problems) == 0 {
			d.ok(subject, "are in place in "+host.Dir())
		}
		if host.HasOwnFolder() && sharesFolder(profile, host) {
			d.add(Warning, subject,
				"sessions can change "+host.Dir()+", which "+host.Title+" loads outside too, and read the login there",
				"set `home: private` in the profile, then run "+again+" --profile "+name)
		}
	}
	if len(hooked()) == 0 {
		d.add(Note, "hooks", "no agent host has them, so its own reads, writes and commands are not checked",
			"clawagent init --agent claude")
	}
}
