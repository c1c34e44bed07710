package desktop

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"clawagent/agent/policy/approval/notify"
	"clawagent/proto"
)

// room is how much of a request, in bytes, a notification is trusted to show whole.
const room = 240

// turnPage is the key of the button that shows the next part of a long request.
const turnPage = "next"

var errClosed = errors.New("the notification was closed with no answer")

// A Notifier asks on the desktop.
type Notifier struct {
	// Enabled reports the setting in force.
	Enabled func() bool
}

// Reachable implements notify.Notifier. A warning is of use even without its button.
func (n *Notifier) Reachable(ctx context.Context, p notify.Prompt) bool {
	return n.Enabled() && (p.Kind == notify.Expiry || p.Kind == notify.Request && CanAsk(ctx))
}

// Ask implements notify.Notifier.
func (*Notifier) Ask(ctx context.Context, p notify.Prompt) error {
	for _, page := range notesFor(p) {
		key, err := showThroughRestarts(ctx, page)
		switch {
		case err != nil || key == "":
			return errClosed
		case key != turnPage:
			return p.Answer(proto.Choice(key), notify.User(notify.Desktop))
		}
	}
	return errClosed
}

// showThroughRestarts shows a note again when a server that restarts has forgotten it.
func showThroughRestarts(ctx context.Context, n note) (string, error) {
	key, err := show(ctx, n)
	for lost := errors.Is(err, errGone); lost && err != nil && ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
			key, err = show(ctx, n)
		}
	}
	return key, err
}

// notesFor returns one note or, for a long request, its two ends and then each of its parts.
// Only the last note has a button that allows.
func notesFor(p notify.Prompt) []note {
	text, choices, whole := p.Fit(room)
	first := note{title: p.Title(), body: text, buttons: buttonsFor(choices), urgent: true, lasts: time.Hour}
	if p.Kind == notify.Expiry {
		first.urgent = false
		first.lasts = max(time.Until(p.Until), 0) + time.Second
	}
	if whole {
		return []note{first}
	}
	refusals := first.buttons
	parts := split(p.Subject())
	first.buttons = append([]button{{turnPage, fmt.Sprintf("Read it all, in %d parts", len(parts)), true}}, refusals...)
	notes := []note{first}
	for i, part := range parts {
		next := first
		next.body = fmt.Sprintf("%s\n(part %d of %d)", part, i+1, len(parts))
		next.buttons = append([]button{{turnPage, "Next part", true}}, refusals...)
		notes = append(notes, next)
	}
	last := &notes[len(notes)-1]
	last.body += "\n" + p.Why()
	last.buttons = buttonsFor(p.Choices())
	last.buttons[0].main = false // one click too many must not be a yes
	return notes
}

func buttonsFor(choices []proto.Choice) (buttons []button) {
	for _, choice := range choices {
		main := choice == proto.ChooseOnce || choice == proto.ChooseExtend
		buttons = append(buttons, button{string(choice), notify.Label(choice), main})
	}
	return buttons
}

// split cuts a text into parts that fit, between characters.
func split(text string) (parts []string) {
	for len(text) > room {
		end := room
		for !utf8.RuneStart(text[end]) {
			end--
		}
		parts = append(parts, text[:end])
		text = text[end:]
	}
	return append(parts, text)
}
