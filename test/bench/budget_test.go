package bench_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"clawagent/test/internal/rig"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

const (
	requestLimit = 2048
	budgetMB     = 200
)

// A backlog is a way to fill a session's limit on requests with work that never finishes.
type backlog struct {
	name        string
	connections int
	coding      string
	contentType string
	upload      bool // the server reads nothing, and not the client
	oldServer   bool // it speaks only HTTP/1.1
}

// BenchmarkBudget measures the daemon's peak memory, and fails if one session takes it past the budget.
func BenchmarkBudget(b *testing.B) {
	for _, c := range []backlog{
		{name: "plain", connections: 16},
		{name: "gzip", connections: 16, coding: "gzip"},
		{name: "brotli", connections: 16, coding: "br"},
		{name: "zstd", connections: 16, coding: "zstd"},
		{name: "archives", connections: 16, coding: "gzip", contentType: "application/gzip"},
		{name: "64-connections", connections: 64},
		{name: "http1-server", connections: 16, oldServer: true},
		{name: "uploads", connections: 64, upload: true},
	} {
		b.Run(c.name, c.measure)
	}
}

func (c backlog) measure(b *testing.B) {
	w := rig.New(b)
	body := largeBody(c.coding)
	host := "bench.test"
	if c.oldServer {
		host = "h1.test"
		body = body[:200<<10] // the kernel would take in megabytes for each connection
	}
	var arrived, moved atomic.Int64
	server := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/quick" {
			return
		}
		arrived.Add(1)
		if !c.upload {
			rw.Header().Set("Content-Encoding", c.coding)
			rw.Header().Set("Content-Type", c.contentType)
			_, _ = io.CopyBuffer(rw, counted{bytes.NewReader(body), &moved}, make([]byte, 8<<10))
		}
		<-r.Context().Done()
	})
	w.Config(tools + server.Config(host) +
		"  routes: [{host: " + host + ", inject: {header: Authorization, value: 'Bearer {{token}}'}}]\n")
	via := proxyOf(b, w)

	ctx, cancel := context.WithCancel(b.Context())
	var requests sync.WaitGroup
	defer requests.Wait()
	defer cancel()
	transports := make([]*http.Transport, c.connections)
	for i := range transports {
		transports[i] = via.Clone()
		quick(b, transports[i], host) // so that its requests share one connection
	}
	var refused atomic.Int64
	for i := range requestLimit - 1 {
		r, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+host, nil)
		if c.upload {
			r.Body = io.NopCloser(counted{bytes.NewReader(body), &moved})
		}
		requests.Go(func() {
			reply, err := transports[i%len(transports)].RoundTrip(r)
			if err != nil || reply.StatusCode != http.StatusOK {
				refused.Add(1)
			}
			if err == nil {
				<-ctx.Done()
				_ = reply.Body.Close()
			}
		})
		time.Sleep(time.Millisecond)
	}
	w.Eventually("each request has an answer or a place", func() bool {
		return arrived.Load()+refused.Load() >= requestLimit-1
	})
	for last := int64(-1); moved.Load() != last; time.Sleep(time.Second) {
		last = moved.Load()
	}
	// The last place goes to work that makes garbage.
	for range 5000 {
		quick(b, transports[0], host)
	}

	status := w.Read(fmt.Sprintf("/proc/%d/status", w.Daemon().PID))
	kb, _ := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(status)[1], 64)
	peak := kb * 1024 / 1e6
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(peak, "peak-MB")
	b.ReportMetric(float64(refused.Load()), "refused")
	if peak >= budgetMB {
		b.Errorf("the daemon grew to %.0f MB", peak)
	}
}

func quick(b *testing.B, via *http.Transport, host string) {
	r, _ := http.NewRequestWithContext(b.Context(), http.MethodGet, "https://"+host+"/quick", nil)
	reply, err := via.RoundTrip(r)
	if err != nil {
		b.Fatal(err)
	}
	_ = reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		b.Fatal(reply.Status)
	}
}

// proxyOf opens a session, and returns a client of its proxy that takes hardly any of a reply unasked.
func proxyOf(b *testing.B, w *rig.World) *http.Transport {
	said := w.Open("--share-net", "--").Sh(`echo "$HTTPS_PROXY"; tail -n 100 "$SSL_CERT_FILE"`).OK().Stdout
	address, bundle, _ := strings.Cut(said, "\n")
	proxy, err := url.Parse(address)
	if err != nil {
		b.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(bundle))
	transport := &http.Transport{
		Proxy:              http.ProxyURL(proxy),
		TLSClientConfig:    &tls.Config{RootCAs: roots},
		DisableCompression: true,
		Protocols:          new(http.Protocols),
		HTTP2:              &http.HTTP2Config{MaxReceiveBufferPerStream: 1 << 10},
	}
	transport.Protocols.SetHTTP2(true)
	return transport
}

// largeBody returns text that is longer than any window, with the largest window that its coding has.
func largeBody(coding string) []byte {
	var body bytes.Buffer
	var encoder io.WriteCloser
	switch coding {
	case "gzip":
		encoder, _ = gzip.NewWriterLevel(&body, gzip.BestSpeed)
	case "br":
		encoder = brotli.NewWriterOptions(&body, brotli.WriterOptions{Quality: 2, LGWin: 24})
	case "zstd":
		encoder, _ = zstd.NewWriter(&body, zstd.WithWindowSize(8<<20), zstd.WithEncoderLevel(zstd.SpeedFastest))
	}
	random := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	text := base64.StdEncoding.AppendEncode(nil, random)
	if encoder == nil {
		return text
	}
	// A run at the start fills a decoder's window from few bytes.
	_, _ = encoder.Write(bytes.Repeat([]byte("a"), 16<<20))
	_, _ = encoder.Write(text)
	_ = encoder.Close()
	return body.Bytes()
}

type counted struct {
	from  io.Reader
	bytes *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.from.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}
