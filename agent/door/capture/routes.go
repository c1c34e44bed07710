package capture

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"clawagent/internal/sys"

	"golang.org/x/sys/unix"
)

// loopbackDevice is the index of lo in every network namespace.
const loopbackDevice = 1

// ownAddress6 is there because, to a program that finds only an IPv4 address on its machine, localhost is not ::1.
var ownAddress6 = netip.MustParseAddr("fd63:6c61:7761::1")

// checkInside refuses a socket unless it is of a sandbox's network that we may set up.
// A child session chooses what it passes, and the daemon may be root.
func checkInside(socket int) error {
	namespace, err := unix.IoctlRetInt(socket, unix.SIOCGSKNS)
	if err != nil {
		return fmt.Errorf("%w (%w)", ErrForeign, err)
	}
	defer unix.Close(namespace)
	var theirs, ours unix.Stat_t
	if err := errors.Join(unix.Fstat(namespace, &theirs), unix.Stat("/proc/self/ns/net", &ours)); err != nil {
		return err
	}
	if theirs.Ino == ours.Ino {
		return errors.New("the sandbox passed a socket of the host's network")
	}
	return nil
}

// addRoutes has TCP to a range, or to all addresses, delivered inside. Any other protocol has only loopback, so it fails at once.
func addRoutes(netlink *os.File, addresses netip.Prefix, all bool) error {
	fd := sys.Descriptor(netlink)
	if err := checkInside(fd); err != nil {
		return err
	}
	own := ownAddress(addresses)
	if all {
		addresses = netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	local := []byte{
		unix.AF_INET, byte(addresses.Bits()), 0, 0,
		unix.RT_TABLE_LOCAL, unix.RTPROT_STATIC, unix.RT_SCOPE_HOST, unix.RTN_LOCAL, 0, 0, 0, 0,
	}
	_ = change(fd, unix.RTM_NEWADDR, address(unix.AF_INET6, ownAddress6)) // IPv6 may be off
	return errors.Join(
		// With no address but 127.0.0.1, glibc finds no name for a program that asks only for what it can reach.
		change(fd, unix.RTM_NEWADDR, address(unix.AF_INET, own)),
		change(fd, unix.RTM_NEWROUTE, local, attribute(unix.RTA_DST, addresses.Addr().AsSlice()...),
			attribute(unix.RTA_OIF, word(loopbackDevice)...)),
		// These take the place of the kernel's first rule, which sends everything to the local table.
		change(fd, unix.RTM_NEWRULE, localRule(1, 0), attribute(unix.FRA_IP_PROTO, unix.IPPROTO_TCP)),
		change(fd, unix.RTM_NEWRULE, localRule(2, 8), attribute(unix.FRA_DST, 127, 0, 0, 0)),
		change(fd, unix.RTM_NEWRULE, localRule(3, 32), attribute(unix.FRA_DST, own.AsSlice()...)),
		change(fd, unix.RTM_DELRULE, localRule(0, 0)),
	)
}

// address is an ifaddrmsg for one address on lo.
func address(family byte, a netip.Addr) []byte {
	header := []byte{family, byte(a.BitLen()), unix.IFA_F_NODAD, unix.RT_SCOPE_UNIVERSE}
	return slices.Concat(header, word(loopbackDevice), attribute(unix.IFA_LOCAL, a.AsSlice()...))
}

// localRule is a fib_rule_hdr that leads to the local table, for a destination of so many bits.
func localRule(priority uint32, bits byte) []byte {
	header := []byte{unix.AF_INET, bits, 0, 0, unix.RT_TABLE_LOCAL, 0, 0, unix.FR_ACT_TO_TBL, 0, 0, 0, 0}
	return append(header, attribute(unix.FRA_PRIORITY, word(priority)...)...)
}

func word(value uint32) []byte { return binary.NativeEndian.AppendUint32(nil, value) }

func attribute(kind uint16, value ...byte) []byte {
	header, _ := binary.Append(nil, binary.NativeEndian, unix.RtAttr{Len: uint16(unix.SizeofRtAttr + len(value)), Type: kind})
	return slices.Concat(header, value, make([]byte, -len(value)&3))
}

// change makes one request of rtnetlink. A change that an earlier daemon has made is no error.
// Nothing here waits: the kernel answers before the send returns.
func change(fd int, kind uint16, parts ...[]byte) error {
	body := slices.Concat(parts...)
	header := unix.NlMsghdr{Len: uint32(unix.SizeofNlMsghdr + len(body)), Type: kind, Flags: unix.NLM_F_REQUEST | unix.NLM_F_ACK}
	if kind != unix.RTM_DELRULE {
		header.Flags |= unix.NLM_F_CREATE | unix.NLM_F_EXCL
	}
	request, _ := binary.Append(nil, binary.NativeEndian, header)
	// With an explicit address, the kernel asks for the sender's capabilities alone, and not those of the socket's maker.
	if err := unix.Sendto(fd, append(request, body...), unix.MSG_DONTWAIT, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return err
	}
	reply := make([]byte, unix.SizeofNlMsghdr+4) // the start of an nlmsgerr
	if _, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT); err != nil {
		return err
	}
	errno := unix.Errno(-int32(binary.NativeEndian.Uint32(reply[unix.SizeofNlMsghdr:])))
	if errno == 0 || errno == unix.EEXIST || errno == unix.ENOENT && kind == unix.RTM_DELRULE {
		return nil
	}
	return fmt.Errorf("cannot set up the sandbox's routes: %w", errno)
}
