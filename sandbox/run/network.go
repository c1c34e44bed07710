package run

import (
	"os"
	"slices"

	"clawagent/internal/sys"
	"clawagent/proto"
	"clawagent/sandbox/mount"
	"clawagent/sandbox/trust"
)

// withRawSocket adds to a stage's files the socket on which the daemon sees the connections that reach no listener.
// It is made here, so that no copy of the daemon enters a sandbox's namespaces.
func (p *plan) withRawSocket(files []*os.File) []*os.File {
	if p.ShareNet || p.Launcher == proto.None {
		return files
	}
	raw, err := sys.RawSocketBeside(files[3]) // the proxy's listener
	if err != nil {
		return files // the network is root's, or a filter around us forbids it
	}
	return append(slices.Clip(files), raw)
}

// trust returns the mounts that put the session's roots where programs look that read no variable.
func (p *plan) trust(home string) []mount.Mount {
	if p.grant.Session.Parent != "" { // it has its parent's
		return nil
	}
	mounts := trust.System(p.grant.Roots)
	at := home + "/.pki/nssdb"
	if m, shown := mount.Under(p.opened, at); shown && m.At != home { // the profile shows the user's own
		return mounts
	}
	cache, err := proto.RuntimeDir()
	var nss []mount.Mount
	if err == nil {
		nss, err = trust.NSS(p.grant.Roots, at, cache)
	}
	if err != nil {
		warn("warning: Chromium will not trust the session's CA: %v", err)
	}
	return append(mounts, nss...)
}
