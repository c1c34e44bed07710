package main

import (
	"bufio"
	"strings"
	"testing"
)

func FuzzProxyAnswer(f *testing.F) {
	for _, seed := range []string{"HTTP/1.1 200 OK\r\n\r\nSSH-2.0", "HTTP/1.1 403 Forbidden\r\nA: b\r\n\r\nno", "HTTP/1.1 200 OK\r\n", "\r\n\r\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		first, _, _ := strings.Cut(answer, "\n")
		if accepted(bufio.NewReader(strings.NewReader(answer))) == nil && (!strings.Contains(first, " 200") || !strings.Contains(answer, "\n\r\n")) {
			t.Errorf("%q is taken for a yes", answer)
		}
	})
}
