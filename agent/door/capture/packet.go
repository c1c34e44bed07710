package capture

import (
	"encoding/binary"
	"net/netip"
	"os"

	"clawagent/internal/sys"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// TCP's flags.
const (
	syn    = 0x02
	rstAck = 0x14
)

// ipHeader is the offset at which any socket's filter finds the IP header (SKF_NET_OFF).
const ipHeader = 1<<32 - 0x100000

var (
	pass = bpf.RetConstant{Val: 1<<32 - 1}
	drop = bpf.RetConstant{Val: 0}
)

// ifWithin ends a filter: with one verdict for a packet to an address in a range, and another for the rest.
func ifWithin(addresses netip.Prefix, then, otherwise bpf.Instruction) []bpf.Instruction {
	return []bpf.Instruction{
		bpf.LoadAbsolute{Off: ipHeader + 16, Size: 4},
		bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: ^uint32(0) << (32 - addresses.Bits())},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: number(addresses.Addr()), SkipFalse: 1},
		then,
		otherwise,
	}
}

// onlyWithin keeps a listener on every address from accepting a connection to one that is no name's.
func onlyWithin(addresses netip.Prefix) []bpf.Instruction { return ifWithin(addresses, pass, drop) }

// deadEnds passes the reset that refuses a connection, and the start of one that onlyWithin would drop.
func deadEnds(addresses netip.Prefix) []bpf.Instruction {
	return append([]bpf.Instruction{
		bpf.LoadMemShift{Off: 0},
		bpf.LoadIndirect{Off: 13, Size: 1}, // the flags
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: rstAck, SkipFalse: 4},
		bpf.LoadIndirect{Off: 4, Size: 4}, // the sequence number, which is zero if there never was a connection
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipFalse: 1},
		pass,
		drop,
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: syn, SkipTrue: 1},
		drop,
	}, ifWithin(addresses, drop, pass)...)
}

func attachFilter(socket *os.File, program []bpf.Instruction) error {
	assembled, err := bpf.Assemble(program)
	if err != nil {
		return err
	}
	var filter []unix.SockFilter
	for _, i := range assembled {
		filter = append(filter, unix.SockFilter{Code: i.Op, Jt: i.Jt, Jf: i.Jf, K: i.K})
	}
	return unix.SetsockoptSockFprog(sys.Descriptor(socket), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER,
		&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
}

// A tcpHeader has no options.
type tcpHeader struct {
	From, To                 uint16
	Sequence, Acknowledged   uint32
	Length, Flags            uint8
	Window, Checksum, Urgent uint16
}

// A segment is the start of a TCP packet.
type segment struct {
	from, to netip.Addr
	tcpHeader
}

func parseSegment(packet []byte) (s segment, ok bool) {
	if len(packet) < 20 {
		return s, false
	}
	s.from, s.to = netip.AddrFrom4([4]byte(packet[12:])), netip.AddrFrom4([4]byte(packet[16:]))
	_, err := binary.Decode(packet[min(len(packet), int(packet[0]&15)*4):], binary.BigEndian, &s.tcpHeader)
	return s, err == nil
}

// refusal returns the reset with which a closed port would answer the start of a connection.
func (s segment) refusal() []byte {
	header := tcpHeader{From: s.To, To: s.From, Acknowledged: s.Sequence + 1, Length: 5 << 4, Flags: rstAck}
	packet, _ := binary.Append(nil, binary.BigEndian, header)
	sum := uint64(number(s.from)) + uint64(number(s.to)) + unix.IPPROTO_TCP + uint64(len(packet))
	for i := 0; i < len(packet); i += 2 {
		sum += uint64(binary.BigEndian.Uint16(packet[i:]))
	}
	binary.BigEndian.PutUint16(packet[16:], ^uint16(sum%0xffff))
	return packet
}
