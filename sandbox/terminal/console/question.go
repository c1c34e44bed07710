package console

import (
	"fmt"
	"strings"
	"time"

	"clawagent/proto"
)

// A question is a request, or else a warning of expiry. The daemon has made its texts safe to print.
type question struct {
	proto.Approval
	expires time.Time
}

func (q question) isWarning() bool { return !q.expires.IsZero() }

func (q question) isOffer() bool { return q.Door == proto.OfferDoor }

func (q question) isRequest() bool { return !q.isWarning() && !q.isOffer() }

func (q question) expiry() string {
	return "this session expires at " + q.expires.Local().Format(time.TimeOnly)
}

func (q question) choices() string {
	if q.isOffer() {
		return "[p]ublish it on your localhost, or [n]ot? "
	}
	if q.isWarning() {
		return "[e]xtend it by 1 hour? "
	}
	return q.Question()
}

// choice returns "" for a line that is no answer.
func (q question) choice(line string) proto.Choice {
	if q.isOffer() {
		answers := map[string]proto.Choice{"p": proto.ChooseRule, "publish": proto.ChooseRule, "y": proto.ChooseRule, "n": proto.ChooseDeny}
		return answers[strings.ToLower(strings.TrimSpace(line))]
	}
	if !q.isWarning() {
		return q.Typed(line)
	}
	switch strings.ToLower(strings.TrimSpace(line)) {
	case "e", "extend", "y":
		return proto.ChooseExtend
	}
	return ""
}

// lines returns all of the question, in rows no wider than cols.
func (q question) lines(cols int) []string {
	if q.isOffer() {
		return wrap("", q.Summary+".", cols)
	}
	if q.isWarning() {
		return wrap("", q.expiry()+". Its tools and connections stop then, and it cannot be brought back.", cols)
	}
	who := q.Session
	if q.Name != "" {
		who += " (" + q.Name + ")"
	}
	if q.Tainted {
		who += ", tainted"
	}
	head := fmt.Sprintf("%s  %s from session %s at %s", q.ID, q.Door, who, q.AskedAt.Local().Format(time.TimeOnly))
	lines := wrap("", head, cols)
	lines = append(lines, wrap("  request: ", q.Summary, cols)...)
	if q.Dir != "" {
		lines = append(lines, wrap("  in:      ", q.Dir, cols)...)
	}
	return append(lines, wrap("  why:     ", q.Reason+" (rule "+q.Rule+")", cols)...)
}

// wrap indents the rest of a text under its label, so that no part of it can pose as another label.
// Any character outside ASCII counts as wide, since terminals disagree on which are.
func wrap(label, text string, cols int) (lines []string) {
	line := []rune(label)
	width := len(label)
	for _, r := range text {
		size := 1
		if r > '~' {
			size = 2
		}
		if width+size > cols && width > len(label) {
			lines = append(lines, string(line))
			line = []rune(strings.Repeat(" ", len(label)))
			width = len(label)
		}
		line = append(line, r)
		width += size
	}
	return append(lines, string(line))
}

// announcement says what waits. Requests come first in the list.
func announcement(waiting []question) string {
	switch {
	case len(waiting) == 0:
		return ""
	case waiting[0].isWarning():
		return "clawagent: Ctrl-] for more time: " + waiting[0].expiry()
	case waiting[0].isOffer():
		return "clawagent: Ctrl-] to publish: " + waiting[0].Summary
	case len(waiting) > 1 && waiting[1].isRequest():
		return "clawagent: Ctrl-] to answer: several requests are waiting for your approval"
	}
	return "clawagent: Ctrl-] to answer: request " + waiting[0].ID + " is waiting for your approval"
}
