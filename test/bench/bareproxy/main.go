// Command bareproxy is the baseline: the least that a proxy which opens TLS must do.
//
//	bareproxy UPSTREAM HOST LOGFILE
package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"sync"
)

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte    { return b.pool.Get().(*[32 << 10]byte)[:] }
func (b *buffers) Put(buf []byte) { b.pool.Put((*[32 << 10]byte)(buf)) }

// tunnels is a listener of the connections that have sent CONNECT.
type tunnels struct {
	net.Listener
	opened chan net.Conn
}

func (t tunnels) Accept() (net.Conn, error) { return <-t.opened, nil }

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	cert := must(x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key))
	config := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}}
	requests := log.New(must(os.Create(os.Args[3])), "", log.LstdFlags)
	t := tunnels{must(net.Listen("tcp", "127.0.0.1:0")), make(chan net.Conn)}
	go func() {
		log.Fatal(http.Serve(t, &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.Out.URL.Scheme, r.Out.URL.Host = "https", os.Args[1]
				r.Out.Header.Set("Authorization", "Bearer made-up")
				requests.Println(r.In.Method, r.In.Host, r.In.URL.Path)
			},
			Transport: &http.Transport{
				MaxIdleConnsPerHost: 64,
				ForceAttemptHTTP2:   true,
				TLSClientConfig:     &tls.Config{InsecureSkipVerify: true, ServerName: os.Args[2]},
			},
			BufferPool: &buffers{sync.Pool{New: func() any { return new([32 << 10]byte) }}},
		}))
	}()
	fmt.Printf("http://%s\n", t.Addr())
	log.Fatal(http.Serve(t.Listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			t.opened <- tls.Server(conn, config)
		}
	})))
}
