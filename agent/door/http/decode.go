package http

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"clawagent/agent/door/egress"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

const maxCodings = 3

// A decoder reads one content coding.
type decoder struct {
	open   func(io.Reader) (io.ReadCloser, error)
	memory int64 // the most that a server can make it hold
}

const (
	smallWindow = 128 << 10
	largeWindow = 24 << 20 // brotli's 16 MiB, and the half as much that it grows from
)

// decoders are the content codings that can be scrubbed.
var decoders = map[string]*decoder{
	"gzip":    {gunzip, smallWindow},
	"x-gzip":  {gunzip, smallWindow},
	"deflate": {inflate, smallWindow},
	"br":      {unbrotli, largeWindow},
	"zstd":    {unzstd, largeWindow},
}

func unbrotli(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(brotli.NewReader(r)), nil }

func inflate(r io.Reader) (io.ReadCloser, error) {
	// Some servers leave out zlib's wrapper.
	buffered := bufio.NewReader(r)
	head, err := buffered.Peek(2)
	if err != nil {
		return nil, err
	} else if head[0]&0x0f != 8 || (int(head[0])<<8|int(head[1]))%31 != 0 {
		return flate.NewReader(buffered), nil
	}
	return zlib.NewReader(buffered)
}

func unzstd(r io.Reader) (io.ReadCloser, error) {
	d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20)) // RFC 9659's bound
	if err != nil {
		return nil, err
	}
	return d.IOReadCloser(), nil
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
	gzipWillDo := slices.ContainsFunc(offered, func(offer string) bool { return strings.TrimSpace(offer) == "gzip" })
	readable := slices.DeleteFunc(slices.Clone(offered), func(offer string) bool {
		coding, _, _ := strings.Cut(offer, ";")
		d := decoders[strings.TrimSpace(coding)]
		// A range of compressed bytes cannot be decoded on its own. Few large windows fit in a session's memory.
		return d == nil || h["Range"] != nil || gzipWillDo && d.memory == largeWindow
	})
	if len(readable) < len(offered) {
		h.Set("Accept-Encoding", strings.TrimSpace(strings.Join(append(readable, " identity"), ",")))
	}
}

// codings are those of a body, in the order in which they were applied.
type codings []*decoder

func codingsOf(reply *http.Response) (coded codings, _ error) {
	for _, name := range tokens(reply.Header["Content-Encoding"]) {
		name = strings.TrimSpace(name)
		if name == "identity" || name == "" {
			continue
		}
		if decoders[name] == nil || len(coded) == maxCodings {
			// The name is the server's text, and could be a secret.
			return nil, errors.New(
				"its reply has a Content-Encoding that cannot be searched for secrets; ask for gzip, deflate, br or zstd",
			)
		}
		coded = append(coded, decoders[name])
	}
	if coded != nil && reply.StatusCode == http.StatusPartialContent {
		return nil, errors.New(
			"its reply is part of a compressed body, which cannot be searched for secrets; ask for the whole",
		)
	}
	return coded, nil
}

// dropCodingHeaders removes what holds only for the encoded bytes.
func dropCodingHeaders(h http.Header) {
	for _, name := range []string{
		"Content-Encoding", "Content-Length", "Content-Md5", "Content-Digest", "Repr-Digest", "Digest", "Accept-Ranges",
	} {
		delete(h, name)
	}
}

// memory is the most that relaying such a body can hold.
func (c codings) memory(archive bool) (bytes int64) {
	for _, d := range c {
		bytes += d.memory
	}
	if archive {
		bytes += 3 * archiveLag // a buffer grows by doubling
	}
	return bytes
}

// decode copies a body with no content coding left.
func (c codings) decode(to io.Writer, body io.Reader) error {
	if len(c) == 0 {
		return egress.Copy(to, body)
	}
	last := len(c) - 1
	decoded, err := c[last].open(body)
	if err == io.EOF { // some servers name a coding for an empty body
		return nil
	} else if err != nil {
		return err
	}
	defer decoded.Close()
	return c[:last].decode(to, decoded)
}
