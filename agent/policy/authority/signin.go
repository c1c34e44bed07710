package authority

import (
	"slices"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

// A SignIn says how the proxy and a request's server know each other.
type SignIn struct {
	// CA, if set, is the file of the only authorities that may vouch for the server, as ServerName if that is set.
	CA, ServerName string
	// MayMint is set if the server may hand the session credentials of its own.
	MayMint bool
	// Registry is set if the proxy answers the server's challenges. Realm is where else the password may go.
	Registry bool
	Realm    string
	// Shared is set if the registry's host is also a git host, whose requests need the password too.
	Shared bool
}

// SignInFor returns how a request signs in. What gives a right must be in both configs.
func (v *View) SignInFor(s Send) SignIn {
	now := s.route(v, v.now)
	opened := s.route(v, v.opened)
	var in SignIn
	if now != nil {
		in.CA = string(now.CA)
		in.ServerName = now.ServerName
	}
	in.Registry = now != nil && now.OCI != nil || opened != nil && opened.OCI != nil
	if now == nil || opened == nil {
		return in
	}
	in.MayMint = now.AllowMinting && opened.AllowMinting
	in.Shared = now.Git != nil && opened.Git != nil
	if now.OCI != nil && opened.OCI != nil && now.OCI.Realm == opened.OCI.Realm {
		in.Realm = now.OCI.Realm
	}
	return in
}

// allowedBy reports whether a credential's bindings let it go where the swap would put it.
func (s Swap) allowedBy(bindings config.Bindings) bool {
	if s.Header == "" {
		return slices.Contains(bindings.Slots(), s.Slot)
	}
	return bindings != nil && bindings.Swap(s.Header)
}

// Placeholder gives a placeholder the shape that a credential's clients check for. The shape is
// that of the config which the session opened under, so that it holds under the next daemon.
func (v *View) Placeholder(credential, plain string) string {
	return v.opened.Credentials[credential].Shape(plain)
}

// Renews reports whether a server's 401 is a reason to get a credential a new value.
func (v *View) Renews(credential string) bool { return v.now.Credentials[credential].Renews() }

// OwnNetwork returns the network for the daemon's own requests, such as those for tokens.
// The config names each of their servers, so one may have a private address.
func OwnNetwork(c *config.Config) Network {
	n := networkOf(c, c)
	n.private = rule.ParseHosts([]string{"*"})
	n.bypass = append(n.bypass, rule.ParseHosts([]string{"localhost", "127.0.0.1", "[::1]"})...)
	return n
}
