package http

import (
	"fmt"
	"net"
	"net/netip"

	"clawagent/agent/policy/rule"
)

// ServeCaptured serves the connections of clients that know of no proxy, until the listener is closed.
// hostOf tells from the address that a client connected to which host it looked up.
func (port *Port) ServeCaptured(listener *net.TCPListener, hostOf func(netip.Addr) string) {
	_ = port.attachment.door.server.Serve(capturing{acceptor{listener, port}, hostOf})
}

type capturing struct {
	acceptor
	hostOf func(netip.Addr) string
}

// Accept has a connection start with the CONNECT that its client would have sent to a proxy, so that both take one path.
// Plain HTTP needs none: each request is checked on its own.
func (a capturing) Accept() (net.Conn, error) {
	accepted, err := a.acceptor.Accept()
	if err != nil {
		return nil, err
	}
	c := accepted.(*conn)
	local := c.LocalAddr().(*net.TCPAddr).AddrPort()
	c.captured = true
	c.tunnel = rule.Endpoint{Host: a.hostOf(local.Addr().Unmap()), Port: int(local.Port())}
	if c.tunnel.Port != httpPort {
		c.Unread(fmt.Appendf(nil, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", c.tunnel))
	}
	return c, nil
}

// establish tells a client that its CONNECT has succeeded, if it sent one.
func (c *conn) establish() error {
	if c.captured {
		return nil
	}
	_, err := c.Write([]byte("HTTP/1.1 200 Connection established\r\n\r\n"))
	return err
}
