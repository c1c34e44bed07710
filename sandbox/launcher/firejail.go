// Package launcher knows the ways of firejail and bubblewrap: their options, and which versions work.
package launcher

import (
	"fmt"
	"strings"
)

// mountCalls are what bubblewrap needs of the system calls that firejail's filter forbids.
const mountCalls = "!mount,!umount2,!pivot_root,!open_tree,!move_mount,!fsopen,!fsconfig,!fsmount"

// Around is a user's firejail line, made fit to stand around the private view.
//
// firejail cannot show that view itself: it mounts nothing at another path for an ordinary user,
// and its private home leaves no room for a workspace. So it confines the process, and bubblewrap
// makes the mounts inside it, from what the user's options have left in sight.
type Around struct {
	Options []string
	// Unused are the options that would have shown a path.
	Unused []string
	// EmptyHome is set by --private: nothing of the home is shown or kept.
	EmptyHome bool
	// NoNamespaces is set by --restrict-namespaces, which can hold only once the view is built.
	NoNamespaces bool

	ownFilter bool
}

// Surround takes the user's firejail options.
func Surround(options []string) (Around, error) {
	var a Around
	for _, option := range options {
		name, value, hasValue := strings.Cut(option, "=")
		switch name {
		case "--private", "--private-home", "--private-bin", "--private-lib", "--chroot":
			if option != "--private" {
				return a, fmt.Errorf("the firejail option %s would replace the view of `home: private`; "+
					"leave it out, or set the profile's home to shared", name)
			}
			a.EmptyHome = true
		case "--whitelist":
			a.Unused = append(a.Unused, value)
		case "--private-tmp", "--private-dev", "--private-cache", "--private-cwd": // the view has its own
		case "--restrict-namespaces":
			a.NoNamespaces = true
		case "--seccomp", "--seccomp.drop", "--seccomp.keep":
			if !hasValue {
				continue
			}
			if name != "--seccomp.keep" {
				option += "," + mountCalls
			}
			a.ownFilter = true
			a.Options = append(a.Options, option)
		default:
			a.Options = append(a.Options, option)
		}
	}
	return a, nil
}

// overruled are the lines of a firejail profile that would keep the view from being built. It does their work.
var overruled = []string{
	"seccomp", "seccomp.drop", "seccomp.keep", "restrict-namespaces", "protocol", "apparmor",
	"whitelist", "private", "private-home", "private-bin", "private-lib", "private-tmp",
	"private-dev", "private-cache", "disable-mnt", "noexec ${HOME}", "noexec /tmp",
	"include disable-common.inc", "include disable-programs.inc",
}

// Profile returns the firejail profile to read before the user's.
func (a Around) Profile() string {
	lines := []string{"caps.drop all", "nonewprivs", "protocol unix,inet,inet6,netlink", "noblacklist ${PATH}/bwrap"}
	if !a.ownFilter {
		lines = append(lines, "seccomp "+mountCalls)
	}
	for _, line := range overruled {
		lines = append(lines, "ignore "+line)
	}
	return strings.Join(lines, "\n") + "\n"
}
