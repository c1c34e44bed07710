package egress

import "fmt"

// A PrivateError refuses a host for its address, which it does not give away.
type PrivateError struct{ host string }

func (e *PrivateError) Error() string {
	return fmt.Sprintf(
		"%s is a private, loopback or link-local address, or resolves to one; if that is meant, add it to http_proxy.allow_private and start a new session",
		e.host)
}
