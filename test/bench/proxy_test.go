package bench_test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"clawagent/test/internal/rig"
)

// routed returns a world with a route to bench.test, the server's address, and the count of its open streams.
func routed(b *testing.B) (*rig.World, string, *atomic.Int64) {
	random := make([]byte, 48<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	text := base64.StdEncoding.AppendEncode(nil, random)
	var streams atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/small":
			_, _ = w.Write(text[:1<<10])
		case "/large":
			w.Header().Set("Content-Length", strconv.Itoa(256<<20))
			for range 256 << 20 / len(text) {
				_, _ = w.Write(text)
			}
		default:
			_ = http.NewResponseController(w).Flush()
			streams.Add(1)
			<-r.Context().Done()
			streams.Add(-1)
		}
	}))
	authority := rig.NewAuthority(b, time.Hour)
	server.TLS, server.Config.ErrorLog = authority.TLS(), log.New(io.Discard, "", 0)
	// As real APIs do, it speaks HTTP/2. To the host h1.test it does not.
	server.EnableHTTP2 = true
	server.TLS.NextProtos = []string{"h2", "http/1.1"}
	old := &tls.Config{GetCertificate: server.TLS.GetCertificate}
	server.TLS.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName == "h1.test" {
			return old, nil
		}
		return nil, nil
	}
	server.StartTLS()
	b.Cleanup(func() { _ = server.Config.Close() })
	address := server.Listener.Addr().String()
	w := world(b, tools+`
http_proxy:
  enabled: true
  upstream_ca: ~/roots/ca.pem
  connect_to: {"bench.test:443": "`+address+`", "h1.test:443": "`+address+`"}
  routes:
    - &route {host: bench.test, inject: {header: Authorization, value: 'Bearer {{token}}'}, deny: ['DELETE /**']}
    - {<<: *route, host: h1.test}
`)
	w.Write("~/roots/ca.pem", authority.CertPEM)
	return w, address, &streams
}

func BenchmarkProxy(b *testing.B) {
	w, upstream, _ := routed(b)
	for _, server := range [][2]string{{"http2", "bench.test"}, {"http1", "h1.test"}} {
		w.T = b
		bare := w.Start("./bareproxy", upstream, server[1], "requests.log")
		bare.Await("\n")
		for _, c := range [][2]string{
			{"1-connection", "small -rounds 31 -requests 500"},
			{"32-connections", "small -rounds 61 -requests 40 -connections 32"},
			{"new-connections", "small -rounds 15 -requests 60 -fresh"},
			{"256MiB", "large -rounds 5"},
		} {
			b.Run(server[0]+"/"+c[0], func(b *testing.B) {
				w.T = b
				// The network is shared so that one client reaches both proxies.
				load := fmt.Sprintf("./load -url https://%s/%s $HTTPS_PROXY %s", server[1], c[1], &bare.Out)
				report(b, w.Inside(load, "--share-net"))
			})
		}
	}
	w.T = b
}

func BenchmarkRevoke(b *testing.B) {
	w, _, streams := routed(b)
	var times []time.Duration
	for range 5 {
		s := w.Open()
		s.Sh(`./load -url https://bench.test/stream -connections 200 $HTTPS_PROXY &>/dev/null &
			for i in $(seq 50); do run -c 'echo >>/tmp/up; exec sleep 300' &>/dev/null & done
			until [ $(cat /tmp/up | wc -l) = 50 ]; do sleep 0.1; done`)
		w.Eventually("the streams are open", func() bool { return streams.Load() == 200 })
		time.Sleep(300 * time.Millisecond)
		began := time.Now()
		w.Run("clawagent", "revoke", s.ID).OK().Says("50 tools", "200 ")
		times = append(times, time.Since(began))
		s.Close()
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "ms")
}

// daemonMB returns a figure of the daemon's status: VmRSS for its memory now, or VmHWM for its most so far.
func daemonMB(w *rig.World, field string) float64 {
	status := w.Read(fmt.Sprintf("/proc/%d/status", w.Daemon().PID))
	kb, _ := strconv.ParseFloat(regexp.MustCompile(field + `:\s*(\d+)`).FindStringSubmatch(status)[1], 64)
	return kb * 1024 / 1e6
}

func BenchmarkMemory(b *testing.B) {
	w, _, _ := routed(b)
	w.Run("clawagent", "serve", "--detach").OK()
	measure := func(when string) {
		time.Sleep(time.Second)
		b.ReportMetric(daemonMB(w, "VmRSS"), "MB-"+when)
	}
	b.ReportMetric(0, "ns/op")
	measure("idle")
	s := w.Open()
	for i := 1; i <= 10; i++ {
		s.Sh(`./load -url https://bench.test/small -fresh -requests 500 -connections 2 $HTTPS_PROXY && seq 1000 | xargs -P 2 -n 1 jailed`).OK()
		if i == 1 || i == 10 {
			measure(fmt.Sprintf("after-%d000", i))
		}
	}
	for range 199 {
		w.Open().Sh(`jailed && ./load -url https://bench.test/small $HTTPS_PROXY`).OK()
	}
	measure("200-sessions")
}
