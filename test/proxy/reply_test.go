package proxy_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"sync"
	"testing"

	"clawagent/test/internal/rig"
)

func TestWhatIsReallySentIsScrubbed(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		_, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if r.URL.Path == "/coding" {
			rw.Header().Set("Content-Encoding", given)
		}
		rw.Header().Set("X-"+given, "name")
		fmt.Fprint(rw, given, ".")
	})
	w.Write("~/secrets/token", "Made-Up-S3CRET-7f3a9c41d2 \t\n")
	w.Config(token + u.Config("api.test", "h1.test") + routes)
	w.Inside(`curl -isS https://api.test https://h1.test https://api.test/coding | tr A-Z a-z`).OK().
		Says("[redacted]", "cannot be searched").Omits("s3cret")
	w.Sh(`(clawagent log --json; cat ~/.local/state/clawagent/daemon.log) | tr A-Z a-z`).Omits("s3cret")
}

func TestEveryValueIsScrubbedInOpenStreamsToo(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	seen := make(chan string, 10)
	var mu sync.Mutex
	var all []string
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/stream" {
			mu.Lock()
			defer mu.Unlock()
			all = append(all, r.Header.Get("Authorization"))
			seen <- r.Header.Get("Authorization")
			fmt.Fprint(rw, all)
			return
		}
		for {
			_ = http.NewResponseController(rw).Flush()
			select {
			case given := <-seen:
				fmt.Fprintln(rw, given)
			case <-r.Context().Done():
				return
			}
		}
	})
	w.Config(token + u.Config("api.test", "h1.test") + routes)
	c := open(w)
	stream := bufio.NewReader(send(t, c.h2, "GET", "https://api.test/stream", nil).Body)
	for i := range 8 {
		w.Write("~/secrets/token", fmt.Sprint("rotated-value-", i))
		history := send(t, c.h2, "GET", "https://api.test/", nil).text(t)
		line, err := stream.ReadString('\n')
		if err != nil || strings.Contains(history+line, "rotated") || strings.Count(history, masked) != i+1 {
			t.Fatalf("got %q, and in the stream %q, %v", history, line, err)
		}
	}
}

func TestStoredArchivesKeepTheirBytes(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	pack := func(name string, parts ...[]byte) []byte {
		var packed bytes.Buffer
		z := gzip.NewWriter(&packed)
		z.Name = name
		_, _ = z.Write(bytes.Join(parts, nil))
		_ = z.Close()
		return packed.Bytes()
	}
	text := bytes.Repeat([]byte("plain text "), 20000)
	files := map[string][]byte{
		"/small": pack("", text), "/large": pack("", noise), "/name": pack(rig.Secret, text),
		"/early": pack("", []byte(rig.Secret), text), "/late": pack("", noise, text, []byte(rig.Secret), text, noise),
	}
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Content-Type", r.URL.Query().Get("type"))
		rw.Header().Set("Content-Encoding", "gzip")
		_, _ = rw.Write(files[r.URL.Path])
	})
	w.Config(token + u.Config("api.test", "h1.test") + routes)
	c := open(w)
	c.eachProtocol(t, func(t *testing.T, via *http.Transport, base string) {
		for path, kind := range map[string]string{"/small": "application/x-gzip", "/large": "binary/octet-stream"} {
			reply := send(t, via, "GET", base+path+"?type="+kind, nil)
			if reply.text(t) != string(files[path]) || reply.Header.Get("Content-Encoding") != "gzip" {
				t.Errorf("%s was changed", path)
			}
		}
		if send(t, via, "GET", base+"/small?type=application/json", nil).text(t) != string(text) {
			t.Error("JSON was not decoded")
		}
		for _, path := range []string{"/name", "/early", "/late"} {
			r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, base+path+"?type=application/x-tar", nil)
			reply, err := via.RoundTrip(r)
			if err != nil {
				continue // cut before its header
			}
			part, err := io.ReadAll(reply.Body)
			_ = reply.Body.Close()
			if z, _ := gzip.NewReader(bytes.NewReader(part)); z != nil {
				unpacked, _ := io.ReadAll(z)
				part = append(part, unpacked...)
			}
			if err == nil || bytes.Contains(part, []byte(rig.Secret[:6])) {
				t.Errorf("%s was not cut before the secret: %v", path, err)
			}
		}
	})
	w.Run("clawagent", "why").OK().Says("archive with a secret inside")
}

func TestEarlyHintsPassScrubbed(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Link", r.Header.Get("Authorization"))
		rw.WriteHeader(http.StatusEarlyHints)
		rw.Header().Del("Link")
	})
	w.Config(token + u.Config("api.test", "h1.test") + routes)
	open(w).eachProtocol(t, func(t *testing.T, via *http.Transport, base string) {
		var hints string
		trace := &httptrace.ClientTrace{Got1xxResponse: func(status int, h textproto.MIMEHeader) error {
			hints += fmt.Sprint(status, " ", h.Get("Link"))
			return nil
		}}
		r, _ := http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), trace), http.MethodGet, base, nil)
		if reply := roundTrip(t, via, r); hints != "103 "+masked || reply.Header["Link"] != nil {
			t.Errorf("got %q, and then %v", hints, reply.Header)
		}
	})
}

// Past the first few, replies get a narrow window. They must still arrive whole.
func TestManyRepliesAtOnce(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	body := strings.Repeat("x", 200<<10)
	finish := make(chan struct{})
	u := w.Upstream(func(rw http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(rw).Flush()
		<-finish
		fmt.Fprint(rw, body)
	})
	w.Config(token + u.Config("api.test", "h1.test") + routes)
	c := open(w)
	var replies []stream
	for range 40 {
		replies = append(replies, send(t, c.h2, "GET", "https://api.test", nil, "Accept-Encoding", "gzip, br, zstd"))
	}
	close(finish)
	for _, reply := range replies {
		if reply.text(t) != body {
			t.Fatal("a reply was changed")
		}
	}
	if r := last(u); r.ProtoMajor != 2 || r.Header.Get("Accept-Encoding") != "gzip, identity" {
		t.Errorf("the server was asked in %s for %q", r.Proto, r.Header.Get("Accept-Encoding"))
	}
}
