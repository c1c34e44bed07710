package capture

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"clawagent/agent/policy/authority"
	"clawagent/agent/policy/rule"

	"golang.org/x/sys/unix"
)

// maxBatch bounds one look at the watcher's socket, which a session can keep full.
const maxBatch = 256

// A watcher puts on record the connections that reach no listener: to a literal address, or to a port that is not captured.
type watcher struct {
	*Network
	socket syscall.RawConn

	mu        sync.Mutex
	explained int64
}

func (n *Network) watch() (*watcher, error) {
	if err := attachFilter(n.Watch, deadEnds(n.names.addresses)); err != nil {
		return nil, err
	}
	conn, err := net.FilePacketConn(n.Watch)
	if err != nil {
		return nil, err
	}
	n.closeAtEnd(conn)
	raw, ok := conn.(*net.IPConn)
	if !ok {
		return nil, errors.New("the sandbox passed the wrong kind of socket")
	}
	w := &watcher{Network: n}
	if w.socket, err = raw.SyscallConn(); err != nil {
		return nil, err
	}
	go func() {
		defer n.Policy.Recover(n.Session)
		for w.socket.Read(func(fd uintptr) bool { return w.look(int(fd)) }) == nil {
		}
	}()
	return w, nil
}

// Explained puts on record the refused connections that are not yet, and returns how many there have been.
func (n *Network) Explained() int64 {
	if n == nil || n.watcher == nil {
		return 0
	}
	w := n.watcher
	_ = w.socket.Control(func(fd uintptr) { w.look(int(fd)) })
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.explained
}

// look deals with the packets that wait, and reports whether there may be more.
func (w *watcher) look(fd int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	packet := make([]byte, 80)
	for range maxBatch {
		size, _, err := unix.Recvfrom(fd, packet, unix.MSG_DONTWAIT)
		if err != nil {
			return false
		}
		s, ok := parseSegment(packet[:size])
		_, dropped := w.listeners.Load(everywhere(s.To))
		switch {
		case !ok:
		case s.Flags == syn && dropped: // the reset comes back here, like the kernel's own
			source := unix.PktInfo4(&unix.Inet4Pktinfo{Spec_dst: s.to.As4()})
			_ = unix.Sendmsg(fd, s.refusal(), source, &unix.SockaddrInet4{Addr: s.from.As4()}, unix.MSG_DONTWAIT)
		case s.Flags == rstAck && !s.from.IsLoopback() && s.from != ownAddress(w.names.addresses):
			w.explained++
			w.explain(s.from, int(s.From))
		}
	}
	return true
}

func (w *watcher) explain(address netip.Addr, port int) {
	name, named := w.names.name(address)
	to := rule.Endpoint{Host: cmp.Or(name, address.String()), Port: port}
	allow := authority.AllowHint(w.Session.ID, authority.Resource{Kind: authority.EgressKind, Name: to.String()})
	record := w.record(to, "scope")
	var reason error
	switch {
	case !named:
		forward := rule.Forward{Port: port, To: to}
		if port < firstFreePort {
			forward.Port += 8000
		}
		record.Rule = "literal_address"
		reason = fmt.Errorf("%s is a literal address, and a session reaches hosts by name; use its name, or a forward at 127.0.0.1:%d. %s",
			to, forward.Port, authority.AllowHint(w.Session.ID, authority.Resource{Kind: authority.PortKind, Name: forward.String()}))
	case w.Session.View().Reaches(w.Tool, to):
		go func() {
			defer w.Policy.Recover(w.Session)
			w.listenFor(map[string]netip.Addr{name: address}, port)
		}()
		record.Rule = "unnamed_port"
		reason = fmt.Errorf("%s is allowed, but a port that the profile does not name opens only after a first try; "+
			"try again, and add %[1]s to egress in the profile %s", to, w.Session.Profile)
	default:
		record.Missing = authority.Resource{Kind: authority.EgressKind, Name: to.String()}.String()
		reason = fmt.Errorf("%s is not in this session's scope; add it to egress in the profile %s and start a new session. %s",
			to, w.Session.Profile, allow)
	}
	_ = w.Policy.Refuse(w.Session, record, reason)
}
