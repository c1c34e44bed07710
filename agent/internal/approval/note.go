package approval

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"clawagent/agent/internal/approval/desktop"
	"clawagent/proto"
)

// maxNote is the longest request, in bytes, that a notification is trusted to show whole.
const maxNote = 240

// A note is a request's notification.
type note struct{ closed chan struct{} }

// then calls done when the notification is down, but does not wait for a bus that hangs.
func (n *note) then(done func()) {
	select {
	case <-n.closed:
	case <-time.After(30 * time.Millisecond):
	}
	done()
}

// notify shows a request on the desktop until it is settled. It is called with mu held.
func (d *Desk) notify(r *request) {
	n := &note{make(chan struct{})}
	r.note = n
	go func() {
		text := noteFor(r.shown)
		key, err := desktop.Show(r.ctx, text)
		// A server that restarts has forgotten the notification.
		for lost := errors.Is(err, desktop.ErrGone); lost && err != nil && r.ctx.Err() == nil; {
			select {
			case <-r.ctx.Done():
			case <-time.After(time.Second):
				key, err = desktop.Show(r.ctx, text)
			}
		}
		if key != "" {
			_, _ = d.Answer(proto.Answer{ID: r.shown.ID, Choice: proto.Choice(key)}, "on the desktop")
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		r.note = nil
		close(n.closed)
	}()
}

// noteFor offers a yes only if all of the request is on show.
func noteFor(a proto.Approval) desktop.Note {
	who := a.Session
	if a.Name != "" {
		who = fmt.Sprintf("%s (%.32s)", a.Session, a.Name)
	}
	if a.Tainted {
		who += ", tainted,"
	}
	n := desktop.Note{Title: "Session " + who + " asks: " + a.ID, Urgent: true, Lasts: listedFor}
	if len(a.Summary) <= maxNote && len(a.Dir) <= maxNote {
		n.Buttons = []desktop.Button{
			{Key: string(proto.ChooseOnce), Label: "Allow once", Main: true},
			{Key: string(proto.ChooseRule), Label: "Allow for this session"},
		}
	} else {
		n.Body = "Too long to show whole. To read and approve it, run: clawagent approvals\n"
	}
	n.Buttons = append(n.Buttons, desktop.Button{Key: string(proto.ChooseDeny), Label: "Deny"},
		desktop.Button{Key: string(proto.ChooseRevoke), Label: "Revoke the session"})
	n.Body += shorten(a.Summary)
	if a.Dir != "" {
		n.Body += "\nin " + shorten(a.Dir)
	}
	n.Body += "\n" + shorten(a.Reason) + " (rule " + shorten(a.Rule) + ")"
	return n
}

// shorten keeps both ends of a long text, and says how much is missing between them.
func shorten(text string) string {
	if len(text) <= maxNote {
		return text
	}
	head := strings.ToValidUTF8(text[:maxNote/3], "")
	tail := strings.ToValidUTF8(text[len(text)-maxNote/3:], "")
	return fmt.Sprintf("%s [%d characters not shown] %s",
		head, utf8.RuneCountInString(text[len(head):len(text)-len(tail)]), tail)
}
