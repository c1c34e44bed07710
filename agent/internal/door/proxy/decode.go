package proxy

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

const maxCodings = 3

// decoders are the content codings that can be scrubbed.
var decoders = map[string]func(io.Reader) (io.ReadCloser, error){
	"gzip":   gunzip,
	"x-gzip": gunzip,
	"br":     func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(brotli.NewReader(r)), nil },
	"deflate": func(r io.Reader) (io.ReadCloser, error) {
		// Some servers leave out zlib's wrapper.
		buffered := bufio.NewReader(r)
		head, err := buffered.Peek(2)
		if err != nil {
			return nil, err
		} else if head[0]&0x0f != 8 || (int(head[0])<<8|int(head[1]))%31 != 0 {
			return flate.NewReader(buffered), nil
		}
		return zlib.NewReader(buffered)
	},
	"zstd": func(r io.Reader) (io.ReadCloser, error) {
		d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxWindow(8<<20)) // RFC 9659's bound
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	},
}

func gunzip(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }

func tokens(values []string) []string {
	return strings.FieldsFunc(strings.ToLower(strings.Join(values, ",")), func(r rune) bool { return r == ',' })
}

// askForReadable keeps a request from asking for a reply that could not be scrubbed.
func askForReadable(h http.Header) {
	delete(h, "Sec-Websocket-Extensions")
	delete(h, "Grpc-Accept-Encoding")
	offered := tokens(h["Accept-Encoding"])
	readable := slices.DeleteFunc(slices.Clone(offered), func(offer string) bool {
		coding, _, _ := strings.Cut(offer, ";")
		// A range of compressed bytes cannot be decoded on its own.
		return decoders[strings.TrimSpace(coding)] == nil || h["Range"] != nil
	})
	if len(readable) < len(offered) {
		h.Set("Accept-Encoding", strings.TrimSpace(strings.Join(append(readable, " identity"), ",")))
	}
}

// decode returns a reply's body with no content coding, and makes its header say so.
func decode(reply *http.Response) (*decoding, error) {
	d := &decoding{Reader: reply.Body}
	for _, coding := range tokens(reply.Header["Content-Encoding"]) {
		coding = strings.TrimSpace(coding)
		if coding == "identity" || coding == "" {
			continue
		} else if decoders[coding] == nil || len(d.codings) == maxCodings {
			return nil, fmt.Errorf("its reply is encoded as %.40q, which cannot be searched for secrets; ask for gzip, deflate, br or zstd", coding)
		}
		d.codings = append(d.codings, coding)
	}
	if d.codings != nil {
		if reply.StatusCode == http.StatusPartialContent {
			return nil, errors.New(
				"its reply is part of a compressed body, which cannot be searched for secrets; ask for the whole",
			)
		}
		for _, name := range []string{"Content-Encoding", "Content-Length", "Content-Md5", "Content-Digest", "Repr-Digest", "Digest", "Accept-Ranges"} {
			delete(reply.Header, name)
		}
	}
	return d, nil
}

// A decoding starts its decoders at the first Read, since they wait for the body.
type decoding struct {
	io.Reader
	codings []string
	started []io.Closer
}

func (d *decoding) Read(p []byte) (int, error) {
	for _, coding := range slices.Backward(d.codings) {
		decoder, err := decoders[coding](d.Reader)
		if err != nil {
			return 0, err
		}
		d.Reader = decoder
		d.started = append(d.started, decoder)
	}
	d.codings = nil
	return d.Reader.Read(p)
}

func (d *decoding) Close() {
	for _, decoder := range d.started {
		_ = decoder.Close()
	}
}
