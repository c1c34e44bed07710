package config

import (
	"net"
	"strconv"
	"strings"

	"clawagent/agent/policy/rule"
)

// HTTPSPort is the port of a route or a credential's host that names none.
const HTTPSPort = 443

// An Endpoint is a host and port, in the one spelling that rules are matched against.
type Endpoint struct {
	Host string // lower case, with no final dot or brackets
	Port int
}

func (e Endpoint) String() string { return net.JoinHostPort(e.Host, strconv.Itoa(e.Port)) }

// Authority is String without the port, if that is the usual one.
func (e Endpoint) Authority(usual int) string {
	switch {
	case e.Port != usual:
		return e.String()
	case strings.Contains(e.Host, ":"):
		return "[" + e.Host + "]"
	}
	return e.Host
}

// ParseEndpoint reads host:port, or a host alone, which gets the usual port.
func ParseEndpoint(text string, usual int) (Endpoint, error) { return rule.ParseAddress(text, usual) }

// HostListed reports whether a list such as egress names an endpoint. An entry with no port has them all.
func HostListed(list []string, e Endpoint) bool { return rule.ParseHosts(list).Match(e) }

// hostPatterns checks a list of hosts. Only where open is set may it have "*".
func (d *decoder) hostPatterns(key string, list []string, usual int, open bool) (hosts rule.Hosts) {
	for i, text := range list {
		hosts = append(hosts, d.hostPattern(item(key, i), text, usual, open))
	}
	return hosts
}

func (d *decoder) hostPattern(key, text string, usual int, open bool) rule.HostPattern {
	p, err := rule.ParseHostPattern(text, usual)
	if err != nil {
		d.fail(key, "%v", err)
	} else if p.AnyHost() && !open {
		d.fail(key, "* would be any host at all; name the hosts")
	}
	return p
}
