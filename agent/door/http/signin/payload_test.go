package signin

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
)

// FuzzSignedChunks checks that data comes out whole, with its checksum and with none of the client's signatures.
func FuzzSignedChunks(f *testing.F) {
	f.Add([]byte("some data"), uint16(4))
	f.Add(bytes.Repeat([]byte("0\r\n"), chunkSize), uint16(8192))
	f.Fuzz(func(t *testing.T, data []byte, size uint16) {
		signature := ";chunk-signature=" + strings.Repeat("a", 64)
		var sent bytes.Buffer
		for rest := data; len(rest) > 0; {
			n := min(len(rest), max(int(size), 64))
			fmt.Fprintf(&sent, "%x%s\r\n%s\r\n", n, signature, rest[:n])
			rest = rest[n:]
		}
		sent.WriteString("0" + signature + "\r\nx-amz-checksum-crc32:AAAAAA==\r\nx-amz-trailer-signature:aa\r\n\r\n")
		prepare := func(kind string) []byte {
			r := httptest.NewRequest(http.MethodPut, "/", bytes.NewReader(sent.Bytes()))
			r.Header.Set(payloadHeader, kind)
			r.Header.Set("X-Amz-Decoded-Content-Length", fmt.Sprint(len(data)))
			if _, _, err := preparePayload(r, true); err != nil {
				t.Fatal(err)
			}
			got, _ := io.ReadAll(r.Body)
			return got
		}
		if got := prepare(signedChunks); !bytes.Equal(got, data) {
			t.Errorf("got %.100q", got)
		}
		framed := prepare(signedTrailer)
		got, _ := io.ReadAll(httputil.NewChunkedReader(bytes.NewReader(framed)))
		if !bytes.Equal(got, data) || !bytes.HasSuffix(framed, []byte("0\r\nx-amz-checksum-crc32:AAAAAA==\r\n\r\n")) {
			t.Errorf("got %.200q", framed)
		}
	})
}

// FuzzEditMessages checks that a message which is left alone arrives as it was, however it is cut into frames.
func FuzzEditMessages(f *testing.F) {
	f.Add("a message", uint16(3))
	f.Add(strings.Repeat("x", maxMessage+1), uint16(100))
	f.Fuzz(func(t *testing.T, message string, cut uint16) {
		message = strings.ToValidUTF8(message, "")
		at := min(int(cut), len(message))
		var client, server bytes.Buffer
		_ = ws.WriteFrame(&client, ws.MaskFrame(ws.NewFrame(ws.OpText, false, []byte(message[:at]))))
		_ = ws.WriteFrame(&client, ws.MaskFrame(ws.NewFrame(ws.OpContinuation, true, []byte(message[at:]))))
		_ = EditMessages(&server, &client, func(text []byte) []byte { return text })
		if got, err := wsutil.ReadClientText(&server); err != nil || string(got) != message {
			t.Errorf("got %.100q, %v", got, err)
		}
	})
}

// FuzzSwapJSON checks that a secret goes into at most the field that is named.
func FuzzSwapJSON(f *testing.F) {
	f.Add(`{"d": {"token": "PLACE", "text": "PLACE"}, "token": "PLACE", "list": [{"d": {"token": "PLACE"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		swapped, _ := swapJSON([]byte(text), "d.token", "PLACE", "\u2603")
		for field := range jsonStrings(swapped) {
			if field.value == "\u2603" && strings.Join(field.keys, ".") != "d.token" && !strings.Contains(text, "\u2603") {
				t.Errorf("the secret is in %q of %s", field.keys, swapped)
			}
		}
	})
}
