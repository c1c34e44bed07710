package egress

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"clawagent/agent/config"
	"clawagent/agent/policy/authority"
	"clawagent/agent/policy/rule"

	"golang.org/x/net/dns/dnsmessage"
)

var errWouldConnect = errors.New("would connect")

// offline returns a dialer that sends no packet, whatever its guards do: every name resolves
// to the given addresses in memory, and each socket is stopped before it connects.
func offline(t *testing.T, settings string, addresses ...string) *Dialer {
	t.Helper()
	c, err := config.Parse("c.yaml", []byte("http_proxy: {"+settings+"}"))
	if err != nil {
		t.Fatal(err)
	}
	u := New(t.Context(), authority.Compute(c, authority.Basis{Opened: c}, nil).Network, nil)
	u.dialer.Control = func(_, address string, _ syscall.RawConn) error {
		return errors.Join(errWouldConnect, errors.New("to "+address))
	}
	u.dialer.Resolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answer(server, addresses)
		return client, nil
	}}
	return u
}

func answer(conn net.Conn, addresses []string) {
	defer conn.Close()
	var size uint16
	_ = binary.Read(conn, binary.BigEndian, &size)
	query, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
	var m dnsmessage.Message
	if m.Unpack(query) != nil {
		return
	}
	m.Response, m.Authoritative = true, true
	for _, address := range addresses {
		ip, head := netip.MustParseAddr(address), dnsmessage.ResourceHeader{Name: m.Questions[0].Name, Class: dnsmessage.ClassINET}
		if kind := m.Questions[0].Type; ip.Is4() && kind == dnsmessage.TypeA {
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: head, Body: &dnsmessage.AResource{A: ip.As4()}})
		} else if ip.Is6() && kind == dnsmessage.TypeAAAA {
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: head, Body: &dnsmessage.AAAAResource{AAAA: ip.As16()}})
		}
	}
	reply, _ := m.Pack()
	_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
}

func TestAddressRanges(t *testing.T) {
	for want, addresses := range map[bool]string{
		false: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.255.0.1 169.254.1.1 172.16.0.1 172.31.255.255 192.0.0.1 192.168.0.1
			192.0.2.1 198.18.0.1 198.51.100.1 203.0.113.1 224.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 ::ffff:0:a00:1 64:ff9b::a00:1 64:ff9b:1::1
			2002:a00:1:: 2001::1 2001:db8::1 fc00::1 fd00::1 fe80::1 fe80::1%lo fec0::1 ff02::1`,
		true: `11.0.0.1 100.128.0.1 172.32.0.1 223.255.255.255 ::ffff:11.0.0.1 64:ff9b::b00:1 2600::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if rule.Public(netip.MustParseAddr(address)) != want {
				t.Errorf("rule.Public(%s) is not %v", address, want)
			}
		}
	}
}

func TestAddressesAreCheckedAsTheyAreDialled(t *testing.T) {
	const chained, refused = "upstream_proxy: 'http://127.0.0.1:3128'", "http_proxy.allow_private"
	for _, c := range []struct{ settings, host, addresses, want string }{
		{"", "a.test", "10.0.0.1", refused},
		{"", "a.test", "::ffff:169.254.1.1", refused},
		{"", "192.168.0.1", "", refused},
		{"", "a.test", "11.0.0.1", "to 11.0.0.1:443"},
		{"allow_private: [a.test]", "a.test", "10.0.0.1", "to 10.0.0.1:443"},
		{"allow_private: [a.test]", "b.test", "10.0.0.1", refused},
		{"allow_private: ['a.test:22']", "a.test", "10.0.0.1", refused},
		{"connect_to: {a.test: 'b.test:8443'}", "a.test", "10.0.0.1", "to 10.0.0.1:8443"},
		{"connect_to: {a.test: 'b.test:8443'}", "b.test", "10.0.0.1", refused},
		{chained, "a.test", "11.0.0.1 fd00::1", refused},
		{chained, "10.0.0.1", "", refused},
		{chained, "a.localhost", "", refused},
		{chained, "a.test", "", "to 127.0.0.1:3128"},
	} {
		_, err := offline(t, c.settings, strings.Fields(c.addresses)...).Dial(t.Context(), rule.Endpoint{Host: c.host, Port: 443})
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, errWouldConnect) == (c.want == refused) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
