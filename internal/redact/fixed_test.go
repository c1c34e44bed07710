package redact

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// However a stream is split, it comes out the same, as long as it was, and with no secret.
func FuzzFixedWriter(f *testing.F) {
	for _, text := range []string{"", "a ababab-key b", "abababab-keyababab-key", "ababab-ke", "x wxyz wxyzwxyz", "ababab-keys-overlap"} {
		for size := range uint8(6) {
			f.Add(text, size)
		}
	}
	set := New("ababab-key", "wxyz", "keys-overlap")
	cover := func(text string, size int) string {
		var out bytes.Buffer
		c := set.FixedWriter(&out)
		for chunk := range slices.Chunk([]byte(text), size) {
			_, _ = c.Write(chunk)
		}
		_ = c.Flush()
		return out.String()
	}
	if got := cover("1 ababab-keys-overlap 2 wxyz 3 ababab", 3); got != "1 [REDACTED]********* 2 [RED 3 ababab" {
		f.Errorf("got %q", got)
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		got := cover(text, int(size)+1)
		var ended bytes.Buffer
		c := set.FixedWriter(&ended)
		start := min(int(size), len(text))
		_, _ = c.Write([]byte(text[:start]))
		if _ = c.End([]byte(text[start:])); ended.String() != got {
			t.Errorf("%q, ended after %d, gave %q", text, start, &ended)
		}
		if got != cover(text, len(text)+1) || len(got) != len(text) || strings.Contains(got, "ababab-key") || !set.Contains(text) && got != text {
			t.Errorf("%q in pieces of %d gave %q", text, int(size)+1, got)
		}
	})
}
