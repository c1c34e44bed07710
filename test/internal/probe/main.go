// Command probe makes the requests that an honest client would not. It frames
// and signs by docs/protocol.md, not with package proto, and so checks that too.
package main

import (
	"bytes"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"runtime"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func receive(conn net.Conn) []byte {
	var size uint32
	check(binary.Read(conn, binary.BigEndian, &size))
	frame := make([]byte, size)
	_, err := io.ReadFull(conn, frame)
	check(err)
	return frame
}

func send(conn net.Conn, frame []byte) {
	_, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
	check(err)
	fmt.Printf("%s\n", receive(conn))
}

func dial(socket string) (net.Conn, []byte) {
	conn, err := net.Dial("unix", socket)
	check(err)
	frame := receive(conn)
	body, ok := bytes.CutPrefix(frame, []byte("hello\n"))
	if !ok {
		log.Fatalf("%s", frame)
	}
	var hello struct{ Nonce []byte }
	check(json.Unmarshal(body, &hello))
	return conn, hello.Nonce
}

func token() []byte {
	if text := os.Getenv("PROBE_TOKEN"); text != "" {
		return []byte(text)
	}
	text, err := io.ReadAll(io.NewSectionReader(os.NewFile(200, "token"), 0, 128))
	check(err)
	return text
}

func sign(nonce []byte, request string) []byte {
	key, err := hkdf.Key(sha256.New, token(), nil, "clawagent request", 32)
	check(err)
	mac := hmac.New(sha256.New, key)
	mac.Write(nonce)
	mac.Write([]byte(request))
	return append(mac.Sum([]byte("signed\n")), request...)
}

func words(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func main() {
	log.SetFlags(0)
	socket := os.Getenv("CLAW_SOCK")
	request := `exec` + "\n" + `{"tool":"run","args":"` + words("-c\x00true\x00") + `"}`
	switch os.Args[1] {
	case "honest":
		conn, nonce := dial(socket)
		send(conn, sign(nonce, request))
	case "altered":
		conn, nonce := dial(socket)
		send(conn, bytes.Replace(sign(nonce, request), []byte(words("-c\x00true\x00")), []byte(words("-c\x00exit\x00")), 1))
	case "replayed":
		_, nonce := dial(socket)
		conn, _ := dial(socket)
		send(conn, sign(nonce, request))
	case "unsigned": // KIND BODY
		conn, _ := dial(socket)
		send(conn, []byte(os.Args[2]+"\n"+os.Args[3]))
	case "signed": // KIND BODY
		conn, nonce := dial(socket)
		send(conn, sign(nonce, os.Args[2]+"\n"+os.Args[3]))
	case "huge":
		conn, _ := dial(socket)
		check(binary.Write(conn, binary.BigEndian, uint32(1<<31)))
		fmt.Printf("%s\n", receive(conn))
	case "hog": // COUNT SIZE: unfinished requests, held until stdin ends
		count, _ := strconv.Atoi(os.Args[2])
		size, _ := strconv.Atoi(os.Args[3])
		var held []net.Conn
		for range count {
			conn, _ := dial(socket)
			check(binary.Write(conn, binary.BigEndian, uint32(size)))
			held = append(held, conn)
		}
		fmt.Println("holding")
		_, _ = io.Copy(io.Discard, os.Stdin)
		runtime.KeepAlive(held)
	case "calls":
		tryCalls()
	case "connect": // SOCKET
		_, err := net.Dial("unix", os.Args[2])
		check(err)
	case "no-sockets": // COMMAND...: as an agent host's own sandbox does
		runtime.LockOSThread()
		filter := []unix.SockFilter{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
			{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_SOCKET, Jf: 1},
			{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
			{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		}
		check(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER,
			uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}))); errno != 0 {
			check(errno)
		}
		check(unix.Exec("/usr/bin/env", os.Args[1:], os.Environ()))
	}
}
