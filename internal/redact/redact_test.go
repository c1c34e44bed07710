package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	flags "flag"
	"io"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_, _ = flags.Set("rapid.seed", "1"), flags.Set("rapid.checks", "1500")
	os.Exit(m.Run())
}

// reference masks a whole text in the plainest way: one marker for each run of bytes that some form covers.
func reference(text string, secrets ...string) string {
	covered := make([]bool, len(text))
	for _, secret := range secrets {
		for _, form := range forms(secret) {
			for i := range len(text) {
				if strings.HasPrefix(text[i:], form) {
					for j := range len(form) {
						covered[i+j] = true
					}
				}
			}
		}
	}
	var out []byte
	for i := range len(text) {
		if !covered[i] {
			out = append(out, text[i])
		} else if i == 0 || !covered[i-1] {
			out = append(out, Marker...)
		}
	}
	return string(out)
}

// feed writes text in pieces whose sizes go round, and closes the writer.
func feed(w io.WriteCloser, text string, sizes []byte) {
	for i := 0; text != ""; i++ {
		n := len(text)
		if len(sizes) > 0 {
			n = min(n, 1+int(sizes[i%len(sizes)]))
		}
		_, _ = w.Write([]byte(text[:n]))
		text = text[n:]
	}
	_ = w.Close()
}

var splits = rapid.SliceOfN(rapid.ByteRange(0, 12), 0, 6)

func TestStreamEqualsReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// So few letters make secrets overlap with each other and themselves.
		secrets := rapid.SliceOfN(rapid.StringMatching(`[ab/\n]{4,12}`), 1, 3).Draw(t, "secrets")
		var text string
		for range rapid.IntRange(0, 8).Draw(t, "pieces") {
			form := rapid.SampledFrom(forms(rapid.SampledFrom(secrets).Draw(t, "secret"))).Draw(t, "form")
			text += form[:max(len(form)-rapid.IntRange(0, 2).Draw(t, "cut"), 0)] + rapid.StringMatching(`[abx]{0,2}`).Draw(t, "filler")
		}
		var out bytes.Buffer
		set := New(secrets...)
		feed(set.Writer(&out), text, splits.Draw(t, "sizes"))
		if want := reference(text, secrets...); out.String() != want || set.Text(text) != want {
			t.Fatalf("streamed %q, whole %q, want %q", &out, set.Text(text), want)
		}
	})
}

func FuzzWriter(f *testing.F) {
	f.Add("abab", "xababab ab", []byte{0, 2})
	f.Add("s3/cr+t\n", "czMvY3IrdAo= s3%2Fcr%2Bt%0A s3/cr+t\r\n", []byte{0})
	f.Fuzz(func(t *testing.T, secret, text string, sizes []byte) {
		var out bytes.Buffer
		if feed(New(secret).Writer(&out), text, sizes); out.String() != reference(text, secret) {
			t.Fatalf("got %q, want %q", &out, reference(text, secret))
		}
	})
}

func TestEncodings(t *testing.T) {
	const secret = "p@ss/wörd+\"<&> 0123456789"
	quoted, _ := json.Marshal(secret)
	set := New(secret)
	texts := []string{string(quoted), url.QueryEscape(secret), url.PathEscape(secret), hex.EncodeToString([]byte(secret)), `p@ss/w\u00f6rd+\"<&> 0123456789`}
	for _, before := range []string{"", "u", "u:", "me:"} {
		texts = append(texts, base64.StdEncoding.EncodeToString([]byte(before+secret+"!")), base64.RawURLEncoding.EncodeToString([]byte(before+secret)))
	}
	for _, text := range texts {
		if rest := strings.Replace(set.Text(text), Marker, "", 1); len(rest) > 8 {
			t.Errorf("%s became %s", text, set.Text(text))
		}
	}
}

func TestOnlyAPossibleSecretIsHeldBack(t *testing.T) {
	var out bytes.Buffer
	for _, w := range []io.Writer{New("ghp_secret").Writer(&out), NewPatternWriter(&out, regexp.MustCompile(`ghp_\w+`), Marker)} {
		out.Reset()
		for _, step := range [][2]string{{"Password: ", "Password: "}, {"ghp", "Password: "}, {"? ", "Password: ghp? "}} {
			if _, _ = io.WriteString(w, step[0]); out.String() != step[1] {
				t.Errorf("%T has shown %q, want %q", w, &out, step[1])
			}
		}
	}
}

func TestPatternWriterEqualsReplaceAll(t *testing.T) {
	patterns := []string{`ab+`, `a(b*)c`, `a.*c`, `(?s)a.+?c`, `abc|b`, `é+`, `\bab\b`, `(?m)^a\w*$`, `^ab`, `b\Ba`, `c$`, `(?i)A[^\n]{2}`}
	rapid.Check(t, func(t *rapid.T) {
		pattern := regexp.MustCompile(rapid.SampledFrom(patterns).Draw(t, "pattern"))
		text := rapid.StringMatching(`[abcé \n]{0,30}`).Draw(t, "text")
		var out bytes.Buffer
		feed(NewPatternWriter(&out, pattern, "<${1}>"), text, splits.Draw(t, "sizes"))
		if want := pattern.ReplaceAllString(text, "<${1}>"); out.String() != want {
			t.Fatalf("got %q, want %q", &out, want)
		}
	})
}

func TestGuess(t *testing.T) {
	for text, want := range map[string]string{
		"--token=abc x":                  "--token=[REDACTED] x",
		"Authorization: Basic dTpw":      "Authorization: Basic [REDACTED]",
		"https://u:pw@host/?api_key=1&a": "https://u:[REDACTED]@host/?api_key=[REDACTED]&a",
		"ghp_0123456789abcdefgh":         "[REDACTED]",
		"fix the token parser":           "fix the token parser",
	} {
		if got := Guess(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
