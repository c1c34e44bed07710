package proto

import (
	"slices"
	"strings"
)

// The values of a profile's home.
const (
	HomePrivate = "private" // firejail shows what the default sandbox shows
	HomeShared  = "shared"  // firejail's own profile decides
)

// What a profile may inherit from the user's home.
const (
	InheritToolchains = "toolchains"
	InheritGit        = "git"
	InheritPackages   = "packages"
)

// IsPrivate reports whether a sandbox has the private layout, with a home and /tmp of its own, under a profile's home.
func (l Launcher) IsPrivate(home string) bool {
	return l == Default || l == Firejail && home == HomePrivate
}

// GitAccess is what a session's SSH keys let git do.
type GitAccess struct {
	SSHHosts    []string `json:"ssh_hosts,omitempty"`    // where they log in, by name alone
	AnyKey      bool     `json:"any_key,omitempty"`      // one of them signs anything
	SignCommits bool     `json:"sign_commits,omitempty"` // one of them has sign_commits
}

// HTTPSOnly returns those of the routes that name one host, which the keys do not reach.
func (g GitAccess) HTTPSOnly(routes []string) []string {
	return slices.DeleteFunc(slices.Clone(routes), func(host string) bool {
		return g.AnyKey || strings.ContainsAny(host, "*:") || slices.Contains(g.SSHHosts, host)
	})
}
