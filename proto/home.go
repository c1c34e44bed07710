package proto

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

// IsPrivate reports whether a sandbox has the private view, with a home and /tmp of its own, under a profile's home.
func (l Launcher) IsPrivate(home string) bool {
	return l == Default || l == Firejail && home == HomePrivate
}
