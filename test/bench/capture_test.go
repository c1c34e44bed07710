package bench_test

import (
	"testing"
)

// BenchmarkCapture compares a client that knows of no proxy with one that uses it.
func BenchmarkCapture(b *testing.B) {
	w, _, _ := routed(b)
	for _, c := range [][2]string{
		{"1-connection", "small -rounds 31 -requests 500"},
		{"new-connections", "small -rounds 15 -requests 60 -fresh"},
		{"256MiB", "large -rounds 5"},
	} {
		b.Run(c[0], func(b *testing.B) {
			w.T = b
			report(b, w.Inside("./load -url https://bench.test/"+c[1]+" direct $HTTPS_PROXY"))
		})
	}
	w.T = b
}

// lookups prints the nanoseconds that a query takes of the session's resolver, and of one that does nothing but reply.
const lookups = `import os, socket, time
bare = socket.socket(type=socket.SOCK_DGRAM)
bare.bind(("127.0.0.1", 0))
if not (child := os.fork()):
    while True: bare.sendto(*bare.recvfrom(512))
query = b"\0\1\1\0\0\1\0\0\0\0\0\0\5bench\4test\0\0\1\0\1"
for server in ("127.0.0.1", 53), bare.getsockname():
    times = []
    for _ in range(5000):
        began = time.perf_counter_ns()
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            client.sendto(query, server)
            client.recv(512)
        times.append(time.perf_counter_ns() - began)
    print(sorted(times)[2500])
os.kill(child, 9)
`

func BenchmarkLookup(b *testing.B) {
	w, _, _ := routed(b)
	w.Write("lookups.py", lookups)
	report(b, w.Inside("python3 lookups.py"))
}
