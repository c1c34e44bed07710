package authority

// Home returns the profile's home key. A sandbox's mounts are fixed when it starts.
func (v *View) Home() string { return v.opened.Profiles[v.Profile].Home }

// Inherit returns what follows the user into the sandbox.
func (v *View) Inherit() []string {
	inherit := v.opened.Profiles[v.Profile].Inherit
	if v.parent != nil {
		return common(inherit, v.parent.Inherit())
	}
	return inherit
}
