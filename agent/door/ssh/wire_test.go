package ssh

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"testing"

	"clawagent/agent/config"
	"clawagent/agent/policy/authority"

	"golang.org/x/crypto/ssh"
)

func signer(seed byte) ssh.Signer {
	s, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)))
	return s
}

var user, server, stranger = signer(1), signer(2), signer(3)

// bind claims the server's key, with a signature by prover.
func bind(prover ssh.Signer, forwarding bool) []byte {
	signature, _ := prover.Sign(nil, []byte("id"))
	return ssh.Marshal(bindMessage{server.PublicKey().Marshal(), []byte("id"), ssh.Marshal(signature), forwarding})
}

func loginTo(host ssh.Signer) login {
	return login{[]byte("id"), msgUserAuth, "git", "ssh-connection", hostboundMethod, true, ssh.KeyAlgoED25519,
		user.PublicKey().Marshal(), ssh.Marshal(struct{ Key []byte }{host.PublicKey().Marshal()})}
}

func TestOnlyAFirstTrueBindCounts(t *testing.T) {
	good, long := bind(server, false), make([]byte, maxBind)
	proof, _ := server.Sign(nil, long)
	for name, c := range map[string]struct {
		messages [][]byte
		direct   bool
	}{
		"one for a login":       {[][]byte{good}, true},
		"a false proof":         {[][]byte{bind(stranger, false)}, false},
		"too large":             {[][]byte{ssh.Marshal(bindMessage{server.PublicKey().Marshal(), long, ssh.Marshal(proof), false})}, false},
		"forwarding":            {[][]byte{bind(server, true)}, false},
		"after forwarding":      {[][]byte{bind(server, true), good}, false},
		"after a broken bind":   {[][]byte{good[:20], good}, false},
		"after a login's bind":  {[][]byte{good, good}, false},
		"with bytes at the end": {[][]byte{append(bytes.Clone(good), 0)}, false},
	} {
		var b binds
		for _, message := range c.messages {
			_ = b.add(message)
		}
		login := authority.Sign{Key: "k", Relayed: b.relayed, Addresses: []string{"example.com:22"}}
		if got := viewWithKey(t).Decide(login, false).Missing == nil; got != c.direct {
			t.Errorf("%s: a key with hosts is served: %v", name, got)
		}
	}
	var b binds
	for i := range maxBinds + 1 {
		if err := b.add(good); (err != nil) != (i == maxBinds) {
			t.Errorf("bind %d: %v", i, err)
		}
	}
}

func TestALoginMustMatchItsBind(t *testing.T) {
	var b binds
	if b.cover(loginTo(server), user.PublicKey()) == "" {
		t.Error("a login with no bind is covered")
	}
	if err := b.add(bind(server, false)); err != nil {
		t.Fatal(err)
	}
	covered := func(l login) bool {
		parsed, ok := parseLogin(ssh.Marshal(l))
		return ok && b.cover(parsed, user.PublicKey()) == ""
	}
	if !covered(loginTo(server)) {
		t.Error("the announced login is not covered")
	}
	for name, change := range map[string]func(*login){
		"session":  func(l *login) { l.SessionID = []byte("other") },
		"host key": func(l *login) { l.Rest = loginTo(stranger).Rest },
		"user key": func(l *login) { l.Key = stranger.PublicKey().Marshal() },
		"method":   func(l *login) { l.Method = "hostbased" },
		"service":  func(l *login) { l.Service = "other" },
		"ending":   func(l *login) { l.Method = "publickey" },
	} {
		l := loginTo(server)
		if change(&l); covered(l) {
			t.Errorf("a login with another %s is covered", name)
		}
	}
}

func TestMessageSizes(t *testing.T) {
	for size, want := range map[uint32]error{0: errTooLarge, 1: nil, maxMessage: nil, maxMessage + 1: errTooLarge} {
		if _, err := readMessage(bytes.NewReader(append(binary.BigEndian.AppendUint32(nil, size), make([]byte, size)...))); !errors.Is(err, want) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func FuzzWire(f *testing.F) {
	f.Add(bind(server, false))
	f.Add(ssh.Marshal(loginTo(server)))
	f.Add(append([]byte("SSHSIG"), ssh.Marshal(digest{"git", "", "sha256", make([]byte, 32)})...))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = readMessage(bytes.NewReader(data))
		if b := new(binds); b.add(data) != nil && (!b.relayed || b.hostKey != nil) {
			t.Error("a broken bind counts")
		}
		_, isLogin := parseLogin(data)
		if _, isDigest := parseDigest(data); isLogin && isDigest {
			t.Error("a commit's signature would also log in")
		}
	})
}

func viewWithKey(t *testing.T) *authority.View {
	const text = "credentials: {k: {source: 'store:k'}}\nprofiles: {p: {ssh: [{key: k, hosts: [example.com]}]}}"
	c, err := config.Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return authority.Compute(c, authority.Basis{Profile: "p", Opened: c, Scope: authority.ScopeOf(c.Profiles["p"])}, nil)
}
