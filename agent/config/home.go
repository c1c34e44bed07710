package config

import (
	"slices"

	"clawagent/proto"
)

// Inheritable lists the words that a profile's inherit may hold.
func Inheritable() []string {
	return []string{proto.InheritToolchains, proto.InheritGit, proto.InheritPackages}
}

func (p Profile) checkHome(d *decoder, key string) {
	d.oneOf(key+".home", p.Home, proto.HomePrivate, proto.HomeShared)
	for i, word := range p.Inherit {
		if !slices.Contains(Inheritable(), word) {
			d.fail(item(key+".inherit", i), "%q is not known; write toolchains, git or packages", word)
		}
	}
}
