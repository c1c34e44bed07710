package printable

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"café 日本":                "café 日本",
		"a\x1b[2J\r\n\x7f\u009b": `a\x1b[2J\r\n\x7f\u009b`,
		"\u202egpj\u200b\xff":    `\u202egpj\u200b\xff`,
		"\U000e0041\u3164\ufe0f": `\U000e0041\u3164\ufe0f`,
	} {
		if got := Text(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		text = strings.ToValidUTF8(text, "")
		encoded, _ := json.Marshal(text)
		safe := JSON(encoded)
		var back string
		if err := json.Unmarshal(safe, &back); err != nil || back != text || Text(string(safe)) != string(safe) {
			t.Errorf("%q became the JSON %s", text, safe)
		}
	}
	if got, want := Command("gh", "a b", "", `"`, "x\n"), `gh "a b" "" "\"" "x\n"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
