package egress

import (
	"context"
	"net"
	"strings"
)

// DialNamed connects to a host and port, or a socket, that the config itself names.
// No session chose it, so it may be private, and it is reached with no proxy.
func DialNamed(ctx context.Context, address string) (net.Conn, error) {
	network := "tcp"
	if strings.HasPrefix(address, "/") {
		network = "unix"
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	return dialer.DialContext(ctx, network, address)
}
