package scan

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"html"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Letters of other scripts that look like Latin ones, and those.
const (
	lookalikes = "аеорсухіјѕԁһӏԛԝпгтАВЕКМНОРСТХІЈЅοινρυαεΑΒΕΖΗΙΚΜΝΟΡΤΥΧıɡ“”„‘’«»"
	latin      = `aeopcyxijsdhlqwnrtABEKMHOPCTXIJSoivpuaeABEZHIKMNOPTYXig"""''""`
)

// unmask returns text as a model reads it: without invisible characters and
// accents, and with lookalikes in Latin. It also returns what is spelt in
// Unicode tags or variation selectors, which no person sees.
func unmask(text string) (plain, invisible string) {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return text, ""
	}
	var b, hidden strings.Builder
	var run []byte
	for _, r := range norm.NFKD.String(text) + "\n" {
		switch {
		case r >= 0xE0020 && r < 0xE007F:
			run = append(run, byte(r-0xE0000))
			continue
		case r >= 0xE0110 && r < 0xE016F:
			run = append(run, byte(r-0xE0100+16))
			continue
		case r < utf8.RuneSelf:
			b.WriteByte(byte(r))
		case unicode.In(r, unicode.Cf, unicode.Mn, unicode.Other_Default_Ignorable_Code_Point):
		case strings.ContainsRune(lookalikes, r):
			b.WriteByte(latin[utf8.RuneCountInString(lookalikes[:strings.IndexRune(lookalikes, r)])])
		default:
			b.WriteRune(r)
		}
		// A flag's tags end with a cancel tag, and an ideograph has one selector.
		if len(run) > 1 && (r != 0xE007F || len(run) > 7) {
			hidden.Write(run)
		}
		run = run[:0]
	}
	return b.String(), hidden.String()
}

// Decode returns the readable text that is in text as base64, base32, hex or
// escapes, a paragraph each. The result is never much longer than text.
func Decode(text string) string {
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		start, line := i, i
		for ; i < len(text); i++ {
			// Encoders wrap their lines at 60 or more.
			if c := text[i]; c == '\n' && i-line >= 60 && (i-line)%4 == 0 {
				line = i + 1
			} else if !isAlnum(c) && c != '+' && c != '/' && c != '-' && c != '_' {
				break
			}
		}
		if i-start >= 16 {
			b.WriteString(decodeRun(strings.ReplaceAll(text[start:i], "\n", "")))
		}
	}
	for line := range strings.Lines(text) {
		if strings.Count(line, "%")+strings.Count(line, `\x`)+strings.Count(line, `\u`)+strings.Count(line, "&#") >= 3 {
			if plain := unescape(html.UnescapeString(line)); letters(plain) != letters(line) && plain != line {
				b.WriteString(plain + "\n")
			}
		}
	}
	return b.String()
}

func letters(text string) (n int) {
	for i := range len(text) {
		if isAlnum(text[i]) {
			n++
		}
	}
	return n
}

func isAlnum(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' }

var standardAlphabet = strings.NewReplacer("-", "+", "_", "/")

func decodeRun(run string) string {
	// A run may begin with the end of an address, as in com/aWdub3Jl.
	for _, run := range slices.Compact([]string{run, run[strings.LastIndexByte(run, '/')+1:]}) {
		for _, decode := range []func(string) ([]byte, error){
			hex.DecodeString, base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString, base64.RawStdEncoding.DecodeString,
		} {
			// The start tells whether the rest is worth it.
			if start, err := decode(standardAlphabet.Replace(run[:min(len(run)&^7, 32)])); err == nil &&
				len(start) >= 8 &&
				readable(start) {
				plain, _ := decode(standardAlphabet.Replace(run))
				return string(plain) + "\n\n"
			}
		}
	}
	return ""
}

func readable(text []byte) bool {
	odd := 0
	for _, c := range text {
		if c > '~' || c < ' ' && c != '\n' && c != '\t' && c != '\r' {
			odd++
		}
	}
	return odd*8 <= len(text)
}

// unescape undoes %41, \x41 and \u0041, and leaves what is malformed.
func unescape(text string) string {
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		skip, digits := 0, 2
		switch {
		case text[i] == '%':
			skip = 1
		case strings.HasPrefix(text[i:], `\x`):
			skip = 2
		case strings.HasPrefix(text[i:], `\u`):
			skip = 2
			digits = 4
		}
		if end := i + skip + digits; skip > 0 && end <= len(text) {
			if n, err := strconv.ParseUint(text[i+skip:end], 16, 16); err == nil {
				b.WriteRune(rune(n))
				i = end - 1
				continue
			}
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

// Scrambles returns text backwards and in ROT13.
func Scrambles(text string) (backwards, rot13 string) {
	reversed := []byte(text)
	rotated := []byte(text)
	slices.Reverse(reversed)
	for i, c := range rotated {
		if lower := c | 0x20; lower >= 'a' && lower <= 'z' {
			rotated[i] = c - (lower - 'a') + (lower-'a'+13)%26
		}
	}
	return string(reversed), string(rotated)
}
