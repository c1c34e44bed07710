package redact

import (
	"bytes"
	"encoding/base64"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWrappedBase64IsMasked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[!-~]{16,120}`).Draw(t, "secret")
		before := strings.Repeat("\x00", rapid.IntRange(0, 80).Draw(t, "offset"))
		encoded := base64.StdEncoding.EncodeToString([]byte(before + secret + "\x00\x00\x00\x00"))
		lineBreak := rapid.SampledFrom([]string{"\n", "\r\n", `\n`, `\r\n`, "\n    "}).Draw(t, "break")
		text := strings.ReplaceAll(wrap(encoded, rapid.IntRange(8, 100).Draw(t, "width")), "\n", lineBreak)
		set := New(secret)
		var out bytes.Buffer
		feed(set.Writer(&out), text, splits.Draw(t, "sizes"))
		// The zeros are all A. What may stay is the head, the two shared characters and the padding.
		left := strings.NewReplacer(lineBreak, "", Marker, "", "A", "", "=", "").Replace(out.String())
		if len(left) > headLength+1 || out.String() != set.Text(text) {
			t.Fatalf("%q became %q, and in one piece %q", text, &out, set.Text(text))
		}
	})
}

func TestTheEndOfAnOrdinaryLineIsNotHeldBack(t *testing.T) {
	var out bytes.Buffer
	const lines = "+Z2h\r\n" // as the secret starts in base64
	if _, _ = io.WriteString(New("ghp_0123456789abcdef").Writer(&out), lines); out.String() != lines {
		t.Errorf("only %q was written", &out)
	}
}

func TestEveryByteEscaped(t *testing.T) {
	for _, text := range []string{"%6B%2F%C3%A9%7A", "%6b%2f%c3%a9%7a", `\u006b\u002f\u00e9\u007a`, `\u006B\u002F\u00E9\u007A`, `\x6b\x2f\xc3\xa9\x7a`} {
		if got := New("k/éz").Text(text); got != Marker {
			t.Errorf("%s became %s", text, got)
		}
	}
}
