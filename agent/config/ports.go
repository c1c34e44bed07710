package config

import (
	"fmt"

	"clawagent/agent/policy/rule"
)

// canonical checks a list of ports, and rewrites each in the one spelling that rights are compared in.
func canonical[T fmt.Stringer](d *decoder, key string, list []string, parse func(string) (T, error)) {
	for i, text := range list {
		port, err := parse(text)
		if err != nil {
			d.fail(item(key, i), "%v", err)
			continue
		}
		list[i] = port.String()
	}
}

// checkPorts comes before profiles are extended, while each entry still has its own line.
func (c *Config) checkPorts(d *decoder) {
	for _, name := range Names(c.Profiles) {
		key := "profiles." + name
		canonical(d, key+".ports", c.Profiles[name].Ports, rule.ParseForward)
		canonical(d, key+".publish", c.Profiles[name].Publish, rule.ParsePublication)
	}
	for _, name := range Names(c.Tools) {
		key := "tools." + name + ".ports"
		canonical(d, key, c.Tools[name].Ports, rule.ParseForward)
		if err := rule.CheckPorts(c.Tools[name].Ports, nil); err != nil {
			d.fail(key, "%v", err)
		}
	}
}
