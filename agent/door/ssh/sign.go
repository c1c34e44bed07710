package ssh

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/policy"
	"clawagent/agent/policy/authority"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// A request is a use of a key, with what the log and a person are to see of it.
type request struct {
	authority.Sign
	record audit.Record
	exact  string
}

// SignWithFlags implements agent.ExtendedAgent.
func (c *client) SignWithFlags(public ssh.PublicKey, data []byte, flags agent.SignatureFlags) (*ssh.Signature, error) {
	r := c.examine(c.nameOf(public), public, data)
	permit, err := c.Policy.Check(c.ctx, c.Session, policy.Request{Act: r.Sign, Record: r.record, Exact: r.exact})
	if err != nil {
		return nil, errRefused
	}
	defer permit.Release()
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer context.AfterFunc(permit.Context(), cancel)()
	var signature *ssh.Signature
	holder, err := c.holder(ctx, r.Key, permit)
	if err == nil {
		if signature, err = holder.SignWithFlags(public, data, flags); err != nil {
			err = fmt.Errorf(
				"the key %s did not sign (%w); if it is in your ssh-agent, see that agent's limits and prompts",
				r.Key, err)
		}
	}
	if err = cmp.Or(c.Session.Err(), context.Cause(permit.Context()), err); err != nil {
		_ = c.Policy.Refuse(c.Session, r.record, err)
		return nil, errRefused
	}
	return signature, nil
}

// nameOf returns a key's name in the config. One that is not the session's goes by its fingerprint.
func (c *client) nameOf(public ssh.PublicKey) string {
	if c.keys == nil {
		_, _ = c.List()
	}
	for _, k := range c.keys {
		if bytes.Equal(k.Blob, public.Marshal()) {
			return k.name
		}
	}
	return fingerprint(public)
}

// examine works out what data is.
func (c *client) examine(name string, public ssh.PublicKey, data []byte) request {
	r := request{record: c.record("")}
	r.Sign = authority.Sign{Key: name, Relayed: c.binds.relayed, Flaw: "to sign other data, a key must have no hosts"}
	what := fmt.Sprintf("sign %d bytes of unknown data", len(data))
	detail := fmt.Sprintf(", sha256 %x", sha256.Sum256(data))
	if l, ok := parseLogin(data); ok {
		c.examineLogin(&r, l, public)
		// Each attempt signs other bytes, and an approval has to cover the retry.
		what = fmt.Sprintf("log in as %q to %s", l.User, cmp.Or(r.record.Host, "an unknown server"))
		detail = ""
	} else if d, ok := parseDigest(data); ok {
		what = fmt.Sprintf("sign a message for the namespace %q", d.Namespace)
		detail = fmt.Sprintf(", %s %x", d.Algorithm, d.Sum)
		r.Commit = d.Namespace == "git"
		if r.Commit {
			what = "sign a git commit or tag"
			r.Flaw = "the user can add `sign_commits: true` to the key"
		}
	}
	r.record.Summary = what + " with the key " + name
	if r.Relayed {
		r.record.Summary += ", through a forwarded agent"
	}
	r.record.Key = fingerprint(public)
	r.exact = r.record.Summary + " (" + r.record.Key + ")" + detail
	return r
}

func (c *client) examineLogin(r *request, l login, public ssh.PublicKey) {
	r.User = l.User
	r.record.User = l.User
	r.Flaw = c.binds.cover(l, public)
	if r.Flaw != "" {
		return
	}
	// Every key's hosts are tried, to name the server in a refusal; this key's come first.
	grants := config.ParseSSHGrants(c.Session.View().Scope.SSH)
	own := slices.DeleteFunc(slices.Clone(grants), func(g config.SSHGrant) bool { return g.Key != r.Key })
	var err error
	r.Addresses, err = identify(c.binds.hostKey, append(own, grants...))
	r.record.Host = fingerprint(c.binds.hostKey)
	switch {
	case err != nil:
		r.Flaw = err.Error()
	case len(r.Addresses) == 0:
		r.Flaw = "known_hosts gives this server's key to none of them: the user can add the host to the key's hosts, and connect to it once outside the session; for a port other than 22, known_hosts must have it as [host]:port"
	default:
		r.record.Host = config.SSHHost{Address: r.Addresses[0]}.Name()
		r.Flaw = "the user can add this user and host to the key's hosts"
	}
}
