package capture

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/policy/authority"
	"clawagent/agent/policy/rule"
	"clawagent/internal/sys"

	"golang.org/x/sys/unix"
)

// Nothing inside can listen on a port below firstFreePort, so one listener there serves every name. A higher port
// gets a listener for each name that may use it, and so stays free for the session's own servers.
const (
	firstFreePort = 1024
	maxListeners  = 256
	// listenTimeout bounds what a session that keeps its stage from answering can add to a reload.
	listenTimeout = 5 * time.Second
)

// usualPorts work for every name, without the profile naming them.
var usualPorts = []int{22, 80, 443}

// follow opens the ports that the session has just been given, for the addresses that its programs may have cached.
func (n *Network) follow() map[authority.Resource]error {
	if view := n.Session.View(); n.followed.Swap(view) != view {
		n.listenFor(n.names.all())
	}
	return nil
}

// resume serves the listeners that the last daemon made, and has the stage drop those that are no longer wanted.
func (n *Network) resume() {
	names := n.names.all()
	if len(names) == 0 {
		return
	}
	n.listenFor(names)
	var keep []string
	for at := range n.listeners.Range {
		keep = append(keep, listenerName(at.(netip.AddrPort)))
	}
	_ = n.Stage.Unlisten(n.Session.Context(), kept+"port ", keep...)
}

func listenerName(at netip.AddrPort) string { return kept + "port " + at.String() }

// listenFor opens the listeners that some names need.
func (n *Network) listenFor(names map[string]netip.Addr, morePorts ...int) {
	if n.Session.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(n.Session.Context(), listenTimeout)
	defer cancel()
	n.opening.Lock()
	defer n.opening.Unlock()
	if view := n.Session.View(); view != n.view {
		n.view = view
		n.named = view.HostsWithPorts(n.Tool)
	}
	for name, address := range names {
		for _, port := range append(n.portsOf(name), morePorts...) {
			to := rule.Endpoint{Host: name, Port: port}
			at := netip.AddrPortFrom(address, uint16(port))
			if port < firstFreePort {
				at = everywhere(uint16(port))
			}
			if _, open := n.listeners.Load(at); open || port >= firstFreePort && !n.view.Reaches(n.Tool, to) {
				continue
			}
			if err := n.listen(ctx, at); ctx.Err() != nil {
				return
			} else if err != nil {
				n.noteUnopened(to, err)
			}
		}
	}
}

// portsOf returns the ports to open for a name. A high one must be named with it: under a wide
// pattern, every lookup would otherwise use up a listener. The caller holds n.opening.
func (n *Network) portsOf(name string) []int {
	ports := slices.Clone(usualPorts)
	for _, pattern := range n.named {
		if port := pattern.Port(); port < firstFreePort || pattern.Matches(rule.Endpoint{Host: name, Port: port}) {
			ports = append(ports, port)
		}
	}
	return ports
}

func everywhere(port uint16) netip.AddrPort { return netip.AddrPortFrom(netip.IPv4Unspecified(), port) }

func (n *Network) listen(ctx context.Context, at netip.AddrPort) error {
	count := 0
	for range n.listeners.Range {
		count++
	}
	if count >= maxListeners {
		return fmt.Errorf("the session has %d such ports open; start a new one", maxListeners)
	}
	socket, err := n.Stage.Socket(ctx, listenerName(at), unix.AF_INET, unix.SOCK_STREAM)
	if err != nil {
		return err
	}
	defer socket.Close()
	n.listeners.Store(at, true) // first, since the watcher must answer what the filter drops
	listener, err := n.listenOn(socket, at)
	if err != nil {
		n.listeners.Delete(at)
		return err
	}
	n.closeAtEnd(listener)
	go n.Serve(listener, n.hostOf)
	return nil
}

func (n *Network) listenOn(socket *os.File, at netip.AddrPort) (*net.TCPListener, error) {
	if n.Watch != nil {
		if err := attachFilter(socket, onlyWithin(n.names.addresses)); err != nil {
			return nil, err
		}
	}
	if err := bind(socket, at); err != nil {
		return nil, err
	}
	if err := unix.Listen(sys.Descriptor(socket), unix.SOMAXCONN); err != nil {
		return nil, err
	}
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	tcp, ok := listener.(*net.TCPListener)
	if !ok {
		return nil, errors.Join(errors.New("the sandbox passed the wrong kind of socket"), listener.Close())
	}
	return tcp, nil
}

// bind also accepts a socket that an earlier daemon has bound.
func bind(socket *os.File, at netip.AddrPort) error {
	fd := sys.Descriptor(socket)
	if name, _ := unix.Getsockname(fd); name != nil {
		if bound, ok := name.(*unix.SockaddrInet4); ok && bound.Port == int(at.Port()) {
			return nil
		}
	}
	if err := checkInside(fd); err != nil {
		return err
	}
	return unix.Bind(fd, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())})
}

func (n *Network) noteUnopened(to rule.Endpoint, cause error) {
	if errors.Is(cause, unix.EADDRINUSE) {
		cause = fmt.Errorf("a server in the session has port %d on every address, and would get the connection; "+
			"have it listen on 127.0.0.1", to.Port)
	}
	_ = n.Policy.Refuse(n.Session, n.record(to, "listen"), fmt.Errorf("%s cannot be reached: %w", to, cause))
}

func (n *Network) record(to rule.Endpoint, rule string) audit.Record {
	return audit.Record{Kind: audit.HTTP, Tool: n.Tool, Method: "CONNECT", Host: to.String(), Rule: rule}
}
