package signin

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"os"
	"slices"
	"strconv"
	"strings"
)

// What a client may say of a payload, besides its hash.
const (
	payloadHeader = "X-Amz-Content-Sha256"

	unsigned        = "UNSIGNED-PAYLOAD"
	unsignedTrailer = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
	signedChunks    = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
	signedTrailer   = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER"
)

// A body that comes with no hash is hashed in memory up to maxRepeated, and in a file up to maxHashed.
const maxHashed = 256 << 20

func checkPayload(kind string) error {
	known := []string{"", unsigned, unsignedTrailer, signedChunks, signedTrailer}
	if _, err := hex.DecodeString(kind); err == nil && len(kind) == 2*sha256.Size || slices.Contains(known, kind) {
		return nil
	}
	return fmt.Errorf("a payload of the kind %.60q cannot be signed anew; use a call that does not stream events", kind)
}

// preparePayload returns what to sign for a request's body, which it may replace. Call release after the request.
// The chunks' own signatures are taken off and not made anew, so that no chunk is held: TLS protects them.
func preparePayload(r *http.Request, isS3 bool) (hash string, release func(), err error) {
	release = func() {}
	hash = r.Header.Get(payloadHeader)
	switch {
	case hash == "" && !isS3:
		return hashBody(r)
	case hash == "":
		hash = unsigned
	case r.Body == nil:
	case hash == signedChunks:
		hash = unsigned
		err = unchunk(r)
	case hash == signedTrailer:
		hash = unsignedTrailer
		source := bufio.NewReader(r.Body)
		r.Body = body{&rechunked{source: source, data: httputil.NewChunkedReader(source)}, r.Body}
		r.ContentLength = -1
	}
	r.Header.Set(payloadHeader, hash)
	return hash, release, err
}

func hashBody(r *http.Request) (hash string, release func(), err error) {
	sum := sha256.New()
	release = func() {}
	if r.Body == nil {
		return hex.EncodeToString(sum.Sum(nil)), release, nil
	}
	if r.ContentLength >= 0 && r.ContentLength <= maxRepeated {
		content, err := io.ReadAll(io.TeeReader(r.Body, sum))
		r.Body = io.NopCloser(bytes.NewReader(content))
		return hex.EncodeToString(sum.Sum(nil)), release, err
	}
	tooLarge := fmt.Errorf("a body with no %s must be hashed whole, up to %d MiB; send that header, or less",
		payloadHeader, maxHashed>>20)
	if r.ContentLength > maxHashed {
		return "", nil, tooLarge
	}
	spool, err := os.CreateTemp("", "clawagent-body")
	if err != nil {
		return "", nil, err
	}
	_ = os.Remove(spool.Name())
	size, err := io.Copy(io.MultiWriter(spool, sum), io.LimitReader(r.Body, maxHashed+1))
	if size > maxHashed {
		err = tooLarge
	}
	if err != nil {
		return "", nil, errors.Join(err, spool.Close())
	}
	r.Body = io.NopCloser(io.NewSectionReader(spool, 0, size))
	r.ContentLength = size
	return hex.EncodeToString(sum.Sum(nil)), func() { _ = spool.Close() }, nil
}

// unchunk makes an aws-chunked body a plain one.
func unchunk(r *http.Request) error {
	size, err := strconv.ParseInt(r.Header.Get("X-Amz-Decoded-Content-Length"), 10, 64)
	if err != nil || size < 0 {
		return errors.New("a chunked payload needs X-Amz-Decoded-Content-Length; add it")
	}
	r.Header.Del("X-Amz-Decoded-Content-Length")
	codings := strings.FieldsFunc(strings.Join(r.Header["Content-Encoding"], ","), func(c rune) bool {
		return c == ',' || c == ' '
	})
	codings = slices.DeleteFunc(codings, func(coding string) bool { return coding == "aws-chunked" })
	r.Header.Del("Content-Encoding")
	if len(codings) > 0 {
		r.Header.Set("Content-Encoding", strings.Join(codings, ","))
	}
	// What follows the last chunk is read too, or the client's connection could not serve again.
	r.Body = body{io.MultiReader(httputil.NewChunkedReader(r.Body), drained{r.Body}), r.Body}
	r.ContentLength = size
	if size == 0 {
		r.Body = http.NoBody
	}
	return nil
}

// drained gives nothing, and drops what little is left in a reader.
type drained struct{ io.Reader }

func (d drained) Read([]byte) (int, error) {
	_, _ = io.CopyN(io.Discard, d.Reader, maxTrailer)
	return 0, io.EOF
}

const (
	chunkSize  = 64 << 10 // S3 wants 8 KiB or more in each chunk but the last
	maxTrailer = 4 << 10
)

// rechunked is an aws-chunked body with its checksum, but without its signatures.
type rechunked struct {
	source *bufio.Reader
	data   io.Reader
	chunk  bytes.Buffer
	ready  bytes.Buffer
	ended  bool
}

func (c *rechunked) Read(p []byte) (int, error) {
	if c.ready.Len() == 0 && !c.ended {
		if err := c.advance(); err != nil {
			return 0, err
		}
	}
	return c.ready.Read(p)
}

func (c *rechunked) advance() error {
	c.chunk.Reset()
	n, err := io.CopyN(&c.chunk, c.data, chunkSize)
	if n > 0 {
		fmt.Fprintf(&c.ready, "%x\r\n%s\r\n", n, c.chunk.Bytes())
	}
	if err != io.EOF {
		return err
	}
	c.ended = true
	trailer, err := io.ReadAll(io.LimitReader(c.source, maxTrailer))
	c.ready.WriteString("0\r\n")
	for line := range strings.FieldsSeq(string(trailer)) {
		if !strings.HasPrefix(strings.ToLower(line), "x-amz-trailer-signature:") {
			c.ready.WriteString(line + "\r\n")
		}
	}
	c.ready.WriteString("\r\n")
	return err
}
