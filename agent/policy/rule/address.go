// Package rule holds the patterns that rules are written in. It does no I/O and imports only the standard library.
package rule

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// An Address is a host and port, in the one spelling that rules are matched against.
// It is an alias, so that a config.Address can be passed as one.
type Address = struct {
	Host string
	Port int
}

// ParseAddress reads host:port, or a host alone, which gets the usual port.
func ParseAddress(text string, usual int) (Address, error) {
	e := Address{text, usual}
	if colon := strings.LastIndexByte(text, ':'); colon > strings.LastIndexByte(text, ']') {
		port, err := strconv.ParseUint(text[colon+1:], 10, 16)
		if err != nil || port == 0 {
			return e, fmt.Errorf(
				"%.100q is not a host and port; write it like api.example.com or api.example.com:8443", text)
		}
		e = Address{text[:colon], int(port)}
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
