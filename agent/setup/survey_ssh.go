package setup

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"clawagent/agent/config/presets"
	"clawagent/agent/policy/rule"
	"clawagent/internal/userdir"

	"golang.org/x/crypto/ssh"
)

// surveySSH has ssh itself say how it would log in to a host.
func surveySSH(alias string) (values, error) {
	path := userdir.Expand("~/.ssh/config")
	text, err := os.ReadFile(path)
	if err != nil {
		path = os.DevNull
	}
	if alias == "" {
		aliases := hostAliases(string(text))
		if len(aliases) != 1 {
			return nil, fmt.Errorf("name a host, as in ssh=git@github.com; ~/.ssh/config has %q", aliases)
		}
		alias = aliases[0]
	}
	output, err := exec.Command("ssh", "-G", "-F", path, "--", alias).Output()
	if err != nil {
		return nil, fmt.Errorf("ssh cannot work out how to reach it (%w); `ssh -G HOST` says why", err)
	}
	settings := map[string]string{}
	var keys []string
	for line := range strings.Lines(string(output)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[name] = value
		if name == "identityfile" {
			keys = append(keys, userdir.Expand(value))
		}
	}
	found := values{
		"Alias": alias,
		"Login": settings["user"] + "@" + net.JoinHostPort(settings["hostname"], settings["port"]),
		"Jump":  settings["proxyjump"],
	}
	found["Dropped"] = strings.Join(slices.DeleteFunc([]string{"proxycommand", "certificatefile", "hostkeyalias"},
		func(name string) bool { return settings[name] == "" }), ", ")
	if isPrivate(settings["hostname"]) && found["Jump"] == "" {
		found["Private"] = net.JoinHostPort(settings["hostname"], settings["port"])
	}
	for _, key := range keys {
		if describeKey(key, found) {
			return found, nil
		}
	}
	return nil, errors.New("none of its keys is there; give it an IdentityFile in ~/.ssh/config")
}

// isPrivate reports whether the proxy would refuse a host for its address.
func isPrivate(host string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	return slices.ContainsFunc(addresses, func(ip netip.Addr) bool { return !rule.Public(ip) })
}

func hostAliases(config string) (aliases []string) {
	for line := range strings.Lines(config) {
		words := strings.Fields(line)
		if len(words) > 1 && strings.EqualFold(words[0], "Host") && !strings.ContainsAny(words[1], "*?!") {
			aliases = append(aliases, words[1])
		}
	}
	return aliases
}

// describeKey notes a key's file or, if only the user's agent can use it, its fingerprint.
func describeKey(path string, found values) bool {
	text, _ := os.ReadFile(path)
	if _, err := ssh.ParsePrivateKey(text); err == nil {
		found["File"] = userdir.Abbreviate(path)
		found["Key"] = "ssh-" + presets.PlainName(strings.TrimPrefix(found["File"], "~/.ssh/"))
		return true
	}
	text, _ = os.ReadFile(strings.TrimSuffix(path, ".pub") + ".pub")
	public, _, _, _, err := ssh.ParseAuthorizedKey(text)
	if err == nil {
		found["Key"] = ssh.FingerprintSHA256(public)
	}
	return err == nil
}
