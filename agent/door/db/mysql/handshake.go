package mysql

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"slices"
)

// Capability flags.
const (
	longPassword     = 1 << 0 // MariaDB takes its absence to mean that more flags follow
	foundRows        = 1 << 1
	longFlag         = 1 << 2
	withDatabase     = 1 << 3
	ignoreSpace      = 1 << 8
	protocol41       = 1 << 9
	interactive      = 1 << 10
	useTLS           = 1 << 11
	transactions     = 1 << 13
	secureConnection = 1 << 15
	multiStatements  = 1 << 16
	multiResults     = 1 << 17
	preparedResults  = 1 << 18
	pluginAuth       = 1 << 19

	required = longPassword | protocol41 | secureConnection | pluginAuth
	// offered leaves out all that would hide statements from us or bring in files, such as compression and LOCAL.
	offered = required | foundRows | longFlag | withDatabase | ignoreSpace | interactive | transactions |
		multiStatements | multiResults | preparedResults
)

// The ways to prove a password.
const (
	nativePassword = "mysql_native_password"
	cachingSHA2    = "caching_sha2_password"
	clearPassword  = "mysql_clear_password"
)

const nonceSize = 20

// A greeting is a server's first packet.
type greeting struct {
	version      string
	id           uint32 // of the connection, as KILL names it
	nonce        []byte
	capabilities uint32
	collation    byte
	status       uint16
	plugin       string
}

func parseGreeting(payload []byte) (g greeting, err error) {
	f := fields{rest: payload}
	protocol := f.byte()
	g.version = f.text()
	g.id = f.uint32()
	nonce := f.take(8)
	f.take(1)
	g.capabilities = uint32(f.uint16())
	g.collation = f.byte()
	g.status = f.uint16()
	g.capabilities |= uint32(f.uint16()) << 16
	nonceLength := int(f.byte())
	f.take(10)
	g.nonce = slices.Concat(nonce, f.take(max(13, nonceLength-8)))[:nonceSize]
	g.plugin = f.text()
	if protocol != 10 || f.short {
		return g, errMalformed
	}
	return g, nil
}

func (g greeting) encode() []byte {
	order := binary.LittleEndian
	b := append([]byte{10}, g.version+"\x00"...)
	b = order.AppendUint32(b, g.id)
	b = append(append(b, g.nonce[:8]...), 0)
	b = order.AppendUint16(b, uint16(g.capabilities))
	b = order.AppendUint16(append(b, g.collation), g.status)
	b = order.AppendUint16(b, uint16(g.capabilities>>16))
	b = append(append(b, nonceSize+1), make([]byte, 10)...)
	b = append(append(b, g.nonce[8:]...), 0)
	return append(b, g.plugin+"\x00"...)
}

// A login is a client's answer to a greeting.
type login struct {
	capabilities uint32
	maxPacket    uint32
	collation    byte
	user         string
	proof        []byte
	database     string
	plugin       string
}

func parseLogin(payload []byte) (l login, err error) {
	f := fields{rest: payload}
	l.capabilities = f.uint32()
	l.maxPacket = f.uint32()
	l.collation = f.byte()
	f.take(23)
	l.user = f.text()
	l.proof = f.take(int(f.byte()))
	if l.capabilities&withDatabase != 0 {
		l.database = f.text()
	}
	l.plugin = nativePassword
	if l.capabilities&pluginAuth != 0 {
		l.plugin = f.text()
	}
	if f.short || l.capabilities&protocol41 == 0 {
		return l, errMalformed
	}
	return l, nil
}

// start is the part of a login that is also the request for TLS.
func (l login) start() []byte {
	b := binary.LittleEndian.AppendUint32(nil, l.capabilities)
	b = binary.LittleEndian.AppendUint32(b, l.maxPacket)
	return append(append(b, l.collation), make([]byte, 23)...)
}

func (l login) encode() []byte {
	b := append(l.start(), l.user+"\x00"...)
	b = append(append(b, byte(len(l.proof))), l.proof...)
	if l.capabilities&withDatabase != 0 {
		b = append(b, l.database+"\x00"...)
	}
	return append(b, l.plugin+"\x00"...)
}

// prove answers a nonce, as nativePassword or cachingSHA2 defines it.
func prove(plugin, password string, nonce []byte) []byte {
	if password == "" {
		return nil
	}
	if plugin == cachingSHA2 {
		once := sha256.Sum256([]byte(password))
		twice := sha256.Sum256(once[:])
		pad := sha256.Sum256(slices.Concat(twice[:], nonce))
		subtle.XORBytes(once[:], once[:], pad[:])
		return once[:]
	}
	once := sha1.Sum([]byte(password))
	twice := sha1.Sum(once[:])
	pad := sha1.Sum(slices.Concat(nonce, twice[:]))
	subtle.XORBytes(once[:], once[:], pad[:])
	return once[:]
}
