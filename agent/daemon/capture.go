package daemon

import (
	"errors"
	"os"
	"slices"
	"sync"

	"clawagent/agent/door/capture"
	"clawagent/agent/session"
	"clawagent/internal/sys"
	"clawagent/sandbox/mount"
	"clawagent/sandbox/trust"

	"golang.org/x/sys/unix"
)

// takeRawSocket separates from the files of proto.Attach the raw socket that may come last.
func takeRawSocket(files []*os.File) (rest []*os.File, raw *os.File) {
	if len(files) == 0 {
		return files, nil
	}
	last := files[len(files)-1]
	if kind, _ := unix.GetsockoptInt(sys.Descriptor(last), unix.SOL_SOCKET, unix.SO_TYPE); kind != unix.SOCK_RAW {
		return files, nil
	}
	return slices.Clip(files[:len(files)-1]), last
}

// capture leads the connections in a private network to the proxy. It returns nil if that cannot
// be done, and the proxy's variables are then the only way out.
func (d *daemon) capture(spec capture.Spec) *capture.Network {
	spec.Policy = d.policy
	network, err := capture.Open(spec)
	if err != nil && !errors.Is(err, capture.ErrForeign) && spec.Session.Err() == nil {
		d.log.Warn().Err(err).Str("session", spec.Session.ID).Msg("names will not resolve in the sandbox")
	}
	return network
}

// toolTrust returns the stores of roots for a session's jails, which are made again only when the roots change.
func (d *daemon) toolTrust(s *session.Session) func() []mount.Mount {
	var mu sync.Mutex
	var roots string
	var mounts []mount.Mount
	return func() []mount.Mount {
		mu.Lock()
		defer mu.Unlock()
		if now := d.proxy.OwnRoots(s.View()); now != roots {
			roots, mounts = now, trust.System(now)
		}
		return mounts
	}
}
