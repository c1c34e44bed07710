package bench_test

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"clawagent/test/internal/rig"
)

// drain reads a port to its end, and prints the bytes and the seconds.
const drain = `/usr/bin/python3 -c '
import socket, sys, time
start, total, buffer = time.monotonic(), 0, bytearray(1 << 20)
s = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
while n := s.recv_into(buffer): total += n
print(total, time.monotonic() - start)' `

// BenchmarkPort downloads through a forwarded port and through socat, in turns.
func BenchmarkPort(b *testing.B) {
	const mebibytes = 512
	rig.Need(b, "socat")
	w := rig.New(b)
	port := source(b, mebibytes)
	w.Config("profiles: {default: {ports: [" + port + "]}}")
	s := w.Open()
	rate := func(r rig.Result) float64 {
		var bytes, seconds float64
		if _, err := fmt.Sscan(r.OK().Stdout, &bytes, &seconds); err != nil || bytes != mebibytes<<20 {
			b.Fatalf("got %q", r.Stdout)
		}
		return bytes / seconds / 1e6
	}
	for _, buffer := range []string{"8192", "131072"} { // socat's default, and what one would tune it to
		b.Run("socat-b"+buffer, func(b *testing.B) {
			relay := rig.FreePort()
			w.Start("socat", "-dd", "-b"+buffer, "TCP-LISTEN:"+relay+",bind=127.0.0.1,fork", "TCP:127.0.0.1:"+port).
				Await("listening")
			var ours, theirs []float64
			for range 5 {
				ours = append(ours, rate(s.Sh(drain+port)))
				theirs = append(theirs, rate(w.Sh(drain+relay)))
			}
			slices.Sort(ours)
			slices.Sort(theirs)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours[2], "MB/s")
			b.ReportMetric(theirs[2], "socat-MB/s")
			b.ReportMetric(ours[2]/theirs[2], "share")
		})
	}
}

// source starts a server that sends each client so many MiB, and returns its port.
func source(b *testing.B, mebibytes int) string {
	port := rig.FreePort()
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		block := make([]byte, 1<<20)
		for {
			c, err := listener.Accept()
			if err != nil {
				return
			}
			for range mebibytes {
				_, _ = c.Write(block)
			}
			_ = c.Close()
		}
	}()
	return port
}
