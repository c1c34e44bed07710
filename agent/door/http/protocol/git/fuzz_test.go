package git

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func framed(lines ...string) []byte {
	var text []byte
	for _, line := range lines {
		if line == "" {
			text = append(text, "0000"...)
		} else {
			text = fmt.Appendf(text, "%04x%s", len(line)+4, line)
		}
	}
	return text
}

// The start of a push names only valid refs, and is read the same whatever pack follows it.
func FuzzPacketLines(f *testing.F) {
	move := strings.Repeat("0", 40) + " " + strings.Repeat("a", 40) + " refs/heads/main"
	f.Add(framed(move+"\x00report-status push-options\n", "", "ci.skip", ""))
	f.Add(framed("shallow "+strings.Repeat("b", 40), move, move+"2", ""))
	f.Add(framed("push-cert\x00atomic", "certificate version 0.1\n", "\n", move+"\n",
		"-----BEGIN PGP SIGNATURE-----\n", "push-cert-end\n", ""))
	f.Fuzz(func(t *testing.T, body []byte) {
		var first, second head
		from := bytes.NewReader(body)
		if first.read(from) != nil {
			return
		}
		for _, c := range first.commands {
			if !validRef(c.ref) || !strings.HasPrefix(c.ref, "refs/") {
				t.Errorf("it moves %q", c.ref)
			}
		}
		const pack = "PACK"
		from = bytes.NewReader([]byte(string(body[:len(body)-from.Len()]) + pack))
		if err := second.read(from); err != nil || from.Len() != len(pack) || fmt.Sprint(first) != fmt.Sprint(second) {
			t.Errorf("read as %v, and before a pack as %v, leaving %d bytes: %v", first, second, from.Len(), err)
		}
	})
}
