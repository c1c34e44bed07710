package rule

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Loopback is the host of a Forward that names none.
const Loopback = "127.0.0.1"

// firstPort is the lowest that a user may listen on.
const firstPort = 1024

// A Forward leads from a port on 127.0.0.1 inside a sandbox to one service outside.
type Forward struct {
	Port int
	To   Endpoint
}

// ParseForward reads PORT, PORT:PORT or PORT:HOST:PORT.
func ParseForward(text string) (Forward, error) {
	first, rest, leads := strings.Cut(text, ":")
	port, ok := parsePort(first)
	f := Forward{port, Endpoint{Loopback, port}}
	if other, isPort := parsePort(rest); isPort {
		f.To.Port = other
	} else if leads {
		to, err := ParseEndpoint(rest, 0)
		ok = ok && err == nil && to.Port != 0
		f.To = to
	}
	if !ok {
		return f, fmt.Errorf("%.100q is not a port; write it like 5432, or 6380:cache.corp:6379", text)
	}
	if port < firstPort {
		const format = "only root can listen on port %d; choose another for inside, like %d:%s"
		return f, fmt.Errorf(format, port, 8000+port, f.Target())
	}
	return f, nil
}

// Target returns the service's host and port.
func (f Forward) Target() string { return net.JoinHostPort(f.To.Host, strconv.Itoa(f.To.Port)) }

// Plain reports whether the service has the same address outside as inside.
func (f Forward) Plain() bool { return f.To == Endpoint{Loopback, f.Port} }

func (f Forward) String() string {
	if f.Plain() {
		return strconv.Itoa(f.Port)
	}
	return strconv.Itoa(f.Port) + ":" + f.Target()
}

// A Publication leads from a port on the host's 127.0.0.1 to one inside a sandbox.
type Publication struct{ Outside, Inside int }

// ParsePublication reads PORT or OUTSIDE:INSIDE.
func ParsePublication(text string) (Publication, error) {
	first, second, two := strings.Cut(text, ":")
	if !two {
		second = first
	}
	outside, okOutside := parsePort(first)
	inside, okInside := parsePort(second)
	p := Publication{outside, inside}
	if !okOutside || !okInside {
		return p, fmt.Errorf("%.100q is not a port; write it like 3000, or 8080:5173 for OUTSIDE:INSIDE", text)
	}
	if min(outside, inside) < firstPort {
		return p, fmt.Errorf("only root can listen on port %d; choose one from %d up", min(outside, inside), firstPort)
	}
	return p, nil
}

// Plain reports whether the port is the same on both sides.
func (p Publication) Plain() bool { return p.Outside == p.Inside }

func (p Publication) String() string {
	if p.Plain() {
		return strconv.Itoa(p.Outside)
	}
	return fmt.Sprintf("%d:%d", p.Outside, p.Inside)
}

func parsePort(text string) (int, bool) {
	port, err := strconv.ParseUint(text, 10, 16)
	return int(port), err == nil && port != 0
}

// Forwards reads a list. An entry that cannot be read leads nowhere.
func Forwards(texts []string) []Forward { return parseAll(texts, ParseForward) }

// Publications reads a list. An entry that cannot be read leads nowhere.
func Publications(texts []string) []Publication { return parseAll(texts, ParsePublication) }

func parseAll[T any](texts []string, parse func(string) (T, error)) []T {
	var list []T
	for _, text := range texts {
		if item, err := parse(text); err == nil {
			list = append(list, item)
		}
	}
	return list
}

// MaxPorts bounds a session's forwards and publications together. Each holds descriptors of the daemon's.
const MaxPorts = 128

// CheckPorts refuses lists that cannot all be served at once.
func CheckPorts(ports, publish []string) error {
	if len(ports)+len(publish) > MaxPorts {
		return fmt.Errorf("a session may have %d ports; list fewer", MaxPorts)
	}
	inside := map[int]Forward{}
	for _, f := range Forwards(ports) {
		if other, taken := inside[f.Port]; taken && other != f {
			const format = "port %d inside cannot lead to both %s and %s; choose another for one of them"
			return fmt.Errorf(format, f.Port, other.Target(), f.Target())
		}
		inside[f.Port] = f
	}
	outside := map[int]Publication{}
	for _, p := range Publications(publish) {
		if other, taken := outside[p.Outside]; taken && other != p {
			const format = "the host's port %d cannot lead to both %d and %d inside; choose another for one of them"
			return fmt.Errorf(format, p.Outside, other.Inside, p.Inside)
		}
		if _, taken := inside[p.Inside]; taken {
			return fmt.Errorf("port %d inside cannot both lead out and be published; keep one of the two", p.Inside)
		}
		outside[p.Outside] = p
	}
	return nil
}
