package http

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"time"
	"unicode/utf8"

	"clawagent/agent/door/egress"
)

// Limits on the body of a request that is put to a person.
const (
	maxShownBody = 64 << 10
	sampleBytes  = 256 // of one that is not text
	bodyTimeout  = 10 * time.Second
)

// Show implements policy.Body. What we say comes before what the client sent, which could pass for anything.
func (x *exchange) Show() (string, error) {
	if len(x.ahead) <= maxShownBody {
		if err := x.readAhead(); err != nil {
			return "", err
		}
	}
	return describeBody(x.ahead[:min(len(x.ahead), maxShownBody+1)], x.r.Header["Content-Encoding"] != nil), nil
}

func (x *exchange) readAhead() error {
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	start, err := io.ReadAll(io.LimitReader(x.r.Body, int64(maxShownBody+1-len(x.ahead))))
	if err != nil {
		return fmt.Errorf("a person must see its body, which broke off or took over %s; send it all at once",
			bodyTimeout)
	}
	_ = control.SetReadDeadline(time.Time{})
	x.ahead = append(x.ahead, start...)
	return nil
}

func describeBody(start []byte, encoded bool) string {
	if len(start) == 0 {
		return ""
	}
	size := fmt.Sprintf("%d bytes", len(start))
	text := start
	if len(start) > maxShownBody {
		// The cut may fall inside a character.
		size = "over 64 KiB (THE REST IS NOT SHOWN OR COMPARED)"
		text = bytes.TrimRightFunc(start, func(r rune) bool { return r == utf8.RuneError })
	}
	if len(text) > len(start)-utf8.UTFMax && utf8.Valid(text) && !encoded {
		return fmt.Sprintf(" with a body of %s: %s", size, start)
	}
	return fmt.Sprintf(" with a body of %s that is not plain text (SHA-256 %x), which starts: %s",
		size, sha256.Sum256(start), start[:min(len(start), sampleBytes)])
}

// dropBody lets an upload end before it is refused. Many clients read no
// reply until they have sent all, and take an early one for a broken connection.
func (x *exchange) dropBody() {
	waits := x.r.Header["Expect"] != nil && x.ahead == nil
	if x.r.ContentLength != 0 && x.r.Method != http.MethodConnect && !waits && !x.sent {
		control := http.NewResponseController(x.w)
		_ = control.SetReadDeadline(time.Now().Add(spareLife))
		_ = egress.Copy(egress.WriterFunc(func(p []byte) (int, error) {
			if len(x.reading.Ops) > 0 { // git shows why a push is refused only once all of it is sent
				_ = control.SetReadDeadline(time.Now().Add(peekTimeout))
			}
			return len(p), nil
		}), x.r.Body)
	}
}
