package redact

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestASecretOfSeveralLines(t *testing.T) {
	for secret, kept := range map[string]string{
		"-----BEGIN KEY-----\nS3CRETone\nS3CRETtwo==\n-----END KEY-----\n":      "-----BEGIN KEY-----",
		"value: S3CRETZq8x\nclient_id = S3CRET12\nkind: Config":                 "kind: Config",
		"S3CRET one\r\nS3CRET two":                                              "",
		"apiVersion: v1\nusers:\n- name: me\n  token: S3CRET\n":                 "apiVersion: v1\nusers:",
		"{\n \"type\": \"service_account\",\n \"private_key\": \"S3CRET\"\n}\n": `"type": "service_account",`,
		"[default]\nregion = eu-west-1\nid = S3CRET0123456789abcdefgh":          "region = eu-west-1",
	} {
		set := New(secret)
		for _, shown := range []string{
			strings.Join(strings.Fields(secret), " "), strings.ReplaceAll(secret, "\n", "\n    "),
			strings.ReplaceAll(secret, "\n", " |\n> "), strings.ReplaceAll(secret, "\n", ""),
		} {
			if got := set.Text(shown); strings.Contains(got, "S3CRET") {
				t.Errorf("%q became %q", shown, got)
			}
		}
		if set.Contains(kept) {
			t.Errorf("%q is masked, though any such file has it", kept)
		}
	}
}

func TestLedgerForgetsOnlyWhatHasExpired(t *testing.T) {
	var ledger Ledger
	one, all := ledger.Of([]string{"a"}), ledger.All()
	ledger.Add("a", "long-gone", time.Now().Add(-2*afterlife))
	ledger.Add("a", "minted", time.Now().Add(time.Minute))
	ledger.Add("b", "another's", time.Time{})
	for i := range 100 {
		ledger.Add("a", fmt.Sprint("value-", i, "."), time.Time{})
	}
	const text = "long-gone minted another's value-0. value-99."
	if got := one.Text(text); got != "long-gone [REDACTED] another's [REDACTED] [REDACTED]" {
		t.Errorf("got %q", got)
	}
	if !all.Contains("another's") {
		t.Error("a value is missing from the set of all")
	}
}

func TestAGuessHidesNoAct(t *testing.T) {
	for text, want := range map[string]string{
		"token=;touch${IFS}x":                        "token=;touch${IFS}x",
		"token=a$(reboot)":                           "token=[REDACTED]$(reboot)",
		"curl -A bearer upload.test/in":              "curl -A bearer upload.test/in",
		"rm -r authorization: x src":                 "rm -r authorization: x src",
		"curl -H 'Authorization: Bearer abc' a.test": "curl -H 'Authorization: Bearer [REDACTED]' a.test",
		"token=a|sh":                                 "token=[REDACTED]|sh",
		"cat token=a/../../etc/passwd":               "cat token=[REDACTED]../../etc/passwd",
		"ssh token=a@evil.test":                      "ssh token=[REDACTED]@evil.test",
		"curl http://a:;reboot;@host.test":           "curl http://a:;reboot;@host.test",
		"Bearer eyJh.eyJz/+b.c2ln= next":             "Bearer [REDACTED] next",
	} {
		if got := Guess(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
