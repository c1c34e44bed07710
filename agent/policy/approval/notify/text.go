package notify

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"clawagent/proto"
)

var labels = map[proto.Choice]string{
	proto.ChooseOnce:    "Allow once",
	proto.ChooseRule:    "Allow for this session",
	proto.ChooseDeny:    "Deny",
	proto.ChooseRevoke:  "Revoke the session",
	proto.ChooseUntaint: "Clear the taint",
	proto.ChooseExtend:  "Extend by 1 hour",
}

// Label is the text on a choice's button.
func Label(choice proto.Choice) string { return labels[choice] }

// Title names the session, and what is asked about it.
func (p Prompt) Title() string {
	who := "Session " + p.Session
	if p.Name != "" {
		who += fmt.Sprintf(" (%.32s)", p.Name)
	}
	switch {
	case p.Kind == Taint:
		return who + " is tainted"
	case p.Kind == Expiry:
		return who + " expires at " + p.Until.Local().Format(time.TimeOnly)
	case p.Tainted:
		who += ", tainted,"
	}
	return who + " asks: " + p.ID
}

// brief bounds the texts that come from the config, in bytes.
const brief = 240

// Subject is all that a person must have seen before they allow a request.
func (p Prompt) Subject() string {
	if p.Dir == "" {
		return p.Summary
	}
	return p.Summary + "\nin " + p.Dir
}

// Why is a request's last line.
func (p Prompt) Why() string {
	return Shorten(p.Reason, brief) + " (rule " + Shorten(p.Rule, brief) + ")"
}

// Fit returns the text and the choices for a place with room for so many bytes of a request.
// It offers a yes only if all of the request is on show.
func (p Prompt) Fit(room int) (text string, choices []proto.Choice, whole bool) {
	choices = p.Choices()
	switch p.Kind {
	case Taint:
		const advice = "\nIt can do less until the taint is cleared. Clear it only if you trust what it has read."
		return Shorten(p.Reason, room) + advice, choices, true
	case Expiry:
		const advice = "Its tools and connections stop then. To give it more time: clawagent extend %s 1h"
		return fmt.Sprintf(advice, p.Session), choices, true
	}
	if len(p.Summary) <= room && len(p.Dir) <= brief {
		return p.Subject() + "\n" + p.Why(), choices, true
	}
	p.Summary = Shorten(p.Summary, room)
	p.Dir = Shorten(p.Dir, brief)
	text = "Too long to show whole. To read and approve it, run: clawagent approvals\n" + p.Subject() + "\n" + p.Why()
	return text, slices.DeleteFunc(choices, Allows), false
}

// Allows reports whether a choice is a yes to a request.
func Allows(choice proto.Choice) bool {
	return choice == proto.ChooseOnce || choice == proto.ChooseRule
}

// Shorten keeps both ends of a text of more than limit bytes, and says how much is missing between them.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head := strings.ToValidUTF8(text[:limit/3], "")
	tail := strings.ToValidUTF8(text[len(text)-limit/3:], "")
	return fmt.Sprintf("%s [%d characters not shown] %s",
		head, utf8.RuneCountInString(text[len(head):len(text)-len(tail)]), tail)
}
