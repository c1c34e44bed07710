package backends

import (
	"context"
	"regexp"
	"time"

	"github.com/godbus/dbus/v5"
)

// gnome-keyring aborts at Prompt.Dismiss (an assertion in perform_next_unlock), which
// cuts off all the user's other programs. But for each dialog it has an object under
// this path that takes the person's answer, and it closes the dialog if that is "no".
const gnomeAnswers = "/org/gnome/keyring/Prompt"

const gnomePrompter = "org.gnome.keyring.internal.Prompter"

func (s service) isGnome(ctx context.Context) bool {
	owner, _ := s.ownerOf(ctx, "org.gnome.keyring")
	return owner == s.owner
}

// gnomeDialogs returns the object of each dialog that is open, whoever asked for it.
func (s service) gnomeDialogs(ctx context.Context) (open []dbus.ObjectPath) {
	var text string
	_ = s.call(ctx, gnomeAnswers, "org.freedesktop.DBus.Introspectable.Introspect").Store(&text)
	for _, match := range regexp.MustCompile(`<node name="(p\d+)"`).FindAllStringSubmatch(text, -1) {
		open = append(open, dbus.ObjectPath(gnomeAnswers+"/"+match[1]))
	}
	return open
}

// cancelGnome does what the Cancel button does. No other dialog may have been open before d.
func (s service) cancelGnome(d *dialog) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	// An answer to a dialog that is still opening strands its window. Opening takes two
	// exchanges between the keyring and the prompter, so first let each catch up, in turns.
	catchUp := func(name string, path dbus.ObjectPath, api string, limit time.Duration) bool {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return s.conn.Object(name, path).
			CallWithContext(ctx, "org.freedesktop.DBus.Properties.GetAll", 0, api).
			Err == nil
	}
	var open []dbus.ObjectPath
	for turns := 0; turns < 4; time.Sleep(30 * time.Millisecond) {
		open = s.gnomeDialogs(ctx)
		if d.Err() != nil || ctx.Err() != nil {
			return
		} else if len(open) == 1 && catchUp(s.owner, open[0], gnomePrompter+".Callback", 250*time.Millisecond) &&
			catchUp("org.gnome.keyring.SystemPrompter", "/org/gnome/keyring/Prompter", gnomePrompter, time.Minute) {
			turns++
		}
	}
	s.call(ctx, open[0], gnomePrompter+".Callback.PromptReady", "no", map[string]dbus.Variant{},
		"[sx-aes-1]\n") // with no password
	select {
	case <-d.Done():
	case <-ctx.Done():
	}
}
