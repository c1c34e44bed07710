package git

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"clawagent/agent/policy/rule"
)

const dataBand = "\x01"

// report returns the lines of the server's report of a push.
func (h *head) report(reply []byte) []string {
	var report io.Reader = bytes.NewReader(reply)
	if h.has("side-band-64k") || h.has("side-band") {
		// The other bands have what hooks print, which the pusher can often choose.
		var data bytes.Buffer
		for _, line := range lines(report) {
			if part, ok := strings.CutPrefix(line, dataBand); ok {
				data.WriteString(part)
			}
		}
		report = &data
	}
	return lines(report)
}

// declined returns the operations on each ref that a report calls rejected.
func declined(repo string, ops []rule.Op, report []string) []rule.Op {
	rejected := map[string]bool{}
	for _, line := range report {
		if rest, ok := strings.CutPrefix(line, "ng "); ok {
			ref, _, _ := strings.Cut(rest, " ")
			rejected[repo+":"+ref] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(ops), func(op rule.Op) bool { return !rejected[op.Object] })
}

// lines returns the packets up to a flush, or as many as can be read.
func lines(text io.Reader) (list []string) {
	from := newPackets(text, maxHead)
	for {
		line, _ := from.next()
		if line == "" {
			return list
		}
		list = append(list, line)
	}
}
