package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/policy"
	"clawagent/agent/policy/authority"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// listTimeout bounds the wait for the user's agent to list. Signing has none: it may wait for a touch.
const listTimeout = 30 * time.Second

// A key is one of the session's, by its name in the config.
type key struct {
	name string
	*agent.Key
}

// List implements agent.Agent. A key that cannot be had is left out, and the log says why.
func (c *client) List() (listed []*agent.Key, _ error) {
	grants := config.ParseSSHGrants(c.Session.View().Scope.SSH)
	// Servers allow few tries, and git signs with the first key: the likely ones go first.
	var addresses, likely, others []string
	if c.binds.hostKey != nil {
		addresses, _ = identify(c.binds.hostKey, grants) // signing reports the error
	}
	for _, g := range grants {
		if slices.Contains(addresses, g.Host.Address) || g.Use == config.SSHCommits && c.binds.hostKey == nil {
			likely = append(likely, g.Key)
		} else {
			others = append(others, g.Key)
		}
	}
	c.keys = nil
	names := slices.Concat(likely, others)
	for i, name := range names {
		if slices.Index(names, name) != i {
			continue
		}
		for _, k := range c.publicKeys(name) {
			// ssh prints the comment when it is refused, which is all that the caller gets to see.
			k.Comment = fmt.Sprintf("%s (clawagent: for %s)", name, config.SSHUses(name, grants))
			c.keys = append(c.keys, key{name, k})
			listed = append(listed, k)
		}
	}
	return listed, nil
}

// publicKeys returns a key and any certificates for it. It needs a permit,
// because a credential has to be read to learn its public half.
func (c *client) publicKeys(name string) (keys []*agent.Key) {
	record := c.record("list the key " + name)
	record.Event = "list"
	act := authority.Sign{Key: name, Listing: true, Relayed: c.binds.relayed}
	permit, err := c.Policy.Check(c.ctx, c.Session, policy.Request{Act: act, Record: record})
	if err != nil {
		return nil
	}
	defer permit.Release()
	ctx, cancel := context.WithTimeout(c.ctx, listTimeout)
	defer cancel()
	defer context.AfterFunc(permit.Context(), cancel)()
	holder, err := c.holder(ctx, name, permit)
	if err == nil {
		keys, err = holder.List()
	}
	if config.IsFingerprint(name) {
		keys = slices.DeleteFunc(keys, func(k *agent.Key) bool { return fingerprint(k) != name })
	}
	if err == nil && len(keys) == 0 {
		err = errors.New("your ssh-agent does not hold this key; add it with ssh-add, outside the session")
	}
	if err != nil && c.ctx.Err() == nil {
		_ = c.Policy.Refuse(c.Session, record, err)
	}
	return keys
}

// holder returns an agent that has the key, for use until ctx ends.
func (c *client) holder(ctx context.Context, name string, permit *policy.Permit) (agent.ExtendedAgent, error) {
	if config.IsFingerprint(name) {
		return c.dialUserAgent(ctx)
	}
	private, err := ssh.ParseRawPrivateKey([]byte(permit.Secrets[name]))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, fmt.Errorf(
			"the key in the credential %s has a passphrase; add it to your ssh-agent, and name it by its fingerprint",
			name)
	}
	ring := agent.NewKeyring().(agent.ExtendedAgent)
	// The parser's error is dropped, since it can quote the secret.
	if err != nil || ring.Add(agent.AddedKey{PrivateKey: private}) != nil {
		return nil, fmt.Errorf(
			"the credential %s is not an Ed25519, ECDSA or RSA private key; store the whole file that ssh-keygen wrote, not the .pub",
			name)
	}
	return ring, nil
}

func (c *client) dialUserAgent(ctx context.Context) (agent.ExtendedAgent, error) {
	if c.Locked() {
		return nil, errors.New("clawagent is locked; the user can run `clawagent unlock`")
	} else if c.UserAgent == "" {
		return nil, errors.New("a key named by fingerprint needs your ssh-agent; set SSH_AUTH_SOCK where you start claw-run")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.UserAgent)
	if err != nil {
		return nil, fmt.Errorf("your ssh-agent does not answer (%w); start it, and then a new session", err)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	user := agent.NewClient(conn)
	// It needs the binds for limits of its own, from `ssh-add -h`. One that has none may reject them.
	for _, message := range c.binds.messages {
		_, _ = user.Extension(bindExtension, message)
	}
	return user, nil
}
