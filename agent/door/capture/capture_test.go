package capture

import (
	"fmt"
	"net/netip"
	"os"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"
)

var small = netip.MustParsePrefix("192.0.2.0/24")

func query(name string, kind dnsmessage.Type) []byte {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}
	packed, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	return packed
}

func TestOnlyHostNamesGetAddresses(t *testing.T) {
	names := newTable(small)
	for _, c := range []struct {
		name string
		kind dnsmessage.Type
		want string
	}{
		{"a.test.", dnsmessage.TypeA, "RCodeSuccess 192.0.2.2"},
		{"b.test.", dnsmessage.TypeA, "RCodeSuccess 192.0.2.3"},
		{"A.Test.", dnsmessage.TypeA, "RCodeSuccess 192.0.2.2"},
		{"a.test.", dnsmessage.TypeAAAA, "RCodeSuccess"},
		{"a.test.", dnsmessage.TypeTXT, "RCodeSuccess"},
		{"a.test:22.", dnsmessage.TypeA, "RCodeNameError"},
		{"a\r\nHost: b.", dnsmessage.TypeA, "RCodeNameError"},
		{"203.0.113.1.", dnsmessage.TypeA, "RCodeNameError"},
	} {
		packed, err := answer(query(c.name, c.kind), names.address)
		var reply dnsmessage.Message
		if err != nil || reply.Unpack(packed) != nil {
			t.Fatalf("%q: no reply: %v", c.name, err)
		}
		got := reply.RCode.String()
		for _, record := range reply.Answers {
			got += " " + netip.AddrFrom4(record.Body.(*dnsmessage.AResource).A).String()
		}
		if got != c.want {
			t.Errorf("%q %s: got %s, want %s", c.name, c.kind, got, c.want)
		}
	}
}

func TestAFloodIsBoundedAndSparesNamesInUse(t *testing.T) {
	fd, err := unix.MemfdCreate("names", unix.MFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	file := os.NewFile(uintptr(fd), "names")
	defer file.Close()
	names, next := newTable(small), newTable(small)
	if err := names.keepIn(file); err != nil {
		t.Fatal(err)
	}
	address := names.address("busy.test")
	for i := range 5000 {
		if a := names.address(fmt.Sprintf("n%d.test", i)); !small.Contains(a) || a == address {
			t.Fatalf("name %d got %s", i, a)
		}
		names.name(address)
	}
	if err := next.keepIn(file); err != nil {
		t.Fatal(err)
	}
	if name, _ := next.name(address); name != "busy.test" || len(next.all()) != 254 || len(names.all()) != 254 {
		t.Errorf("the next daemon has %d names, and %q at %s", len(next.all()), name, address)
	}
}

func TestTheHostsNetworkIsNeverSetUp(t *testing.T) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fd)
	if checkInside(fd) == nil {
		t.Error("a socket of our own network passed for a sandbox's")
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(query("api.example.com.", dnsmessage.TypeA))
	f.Add(query("1.2.0.192.in-addr.arpa.", dnsmessage.TypePTR))
	f.Add(make([]byte, 12))
	f.Fuzz(func(t *testing.T, packet []byte) {
		reply, err := answer(packet, func(name string) netip.Addr {
			if again, ok := hostName(name); !ok || again != name || len(name) >= slotSize {
				t.Errorf("%q was looked up", name)
			}
			return small.Addr()
		})
		var parsed dnsmessage.Message
		if err == nil && (len(reply) > 512 || parsed.Unpack(reply) != nil || !parsed.Response) {
			t.Errorf("the reply is %q", reply)
		}
	})
}
