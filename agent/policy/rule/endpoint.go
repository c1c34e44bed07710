// Package rule holds the patterns that rules are written in. It does no I/O and imports only the standard library.
package rule

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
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
func ParseEndpoint(text string, usual int) (Endpoint, error) {
	e := Endpoint{text, usual}
	if colon := strings.LastIndexByte(text, ':'); colon > strings.LastIndexByte(text, ']') {
		port, err := strconv.ParseUint(text[colon+1:], 10, 16)
		if err != nil || port == 0 {
			return e, fmt.Errorf(
				"%.100q is not a host and port; write it like api.example.com or api.example.com:8443", text)
		}
		e = Endpoint{text[:colon], int(port)}
	}
	var err error
	if e.Host, err = canonicalHost(e.Host); err != nil {
		return e, fmt.Errorf("%.100q is not a host: %w", text, err)
	}
	return e, nil
}

func canonicalHost(host string) (string, error) {
	if inner, ok := strings.CutPrefix(host, "["); ok {
		ip, err := netip.ParseAddr(strings.TrimSuffix(inner, "]"))
		if err != nil || !ip.Is6() || ip.Zone() != "" || !strings.HasSuffix(inner, "]") {
			return "", errors.New("write an IPv6 address like [2001:db8::1], with no zone")
		}
		return ip.Unmap().String(), nil
	}
	host = strings.TrimSuffix(host, ".")
	var label string
	for label = range strings.SplitSeq(host, ".") {
		if label == "" || len(label) > 63 || len(host) > 253 || strings.ContainsFunc(label, notInName) {
			return "", errors.New("write a name like api.example.com, in ASCII, with no scheme or path")
		}
	}
	// Resolvers differ on 0x7f.1 and 2130706433, so these never reach one.
	if isNumber(strings.ToLower(label)) {
		if _, err := netip.ParseAddr(host); err != nil {
			return "", errors.New("write an IPv4 address as four decimal numbers")
		}
	}
	return strings.ToLower(host), nil
}

func notInName(r rune) bool {
	letter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	digit := '0' <= r && r <= '9'
	return !letter && !digit && r != '-' && r != '_'
}

func isNumber(label string) bool {
	if digits, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	notPublic  = prefixes(
		"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16",
		"192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "224.0.0.0/3",
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20", // for documentation
		"2001::/23", "2002::/16", // Teredo and 6to4 carry an IPv4 address
		"168.63.129.16/32", // Azure's host agent
	)
)

func prefixes(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

// Public reports whether an address is on the internet at large.
func Public(ip netip.Addr) bool {
	ip = ip.Unmap()
	if nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	return (ip.Is4() || globalIPv6.Contains(ip)) &&
		!slices.ContainsFunc(notPublic, func(p netip.Prefix) bool { return p.Contains(ip) })
}
