package http

import "net"

// ServeOpen serves the port on another listener, and asks for no password there, until stop is called.
// The listener must exist only in the session's own network.
func (port *Port) ServeOpen(listener *net.TCPListener) (stop func()) {
	go func() { _ = port.attachment.door.server.Serve(openAcceptor{acceptor{listener, port}}) }()
	return func() { _ = listener.Close() }
}

type openAcceptor struct{ acceptor }

func (a openAcceptor) Accept() (net.Conn, error) {
	accepted, err := a.acceptor.Accept()
	if c, ok := accepted.(*conn); ok {
		c.needsNoPassword = true
	}
	return accepted, err
}
