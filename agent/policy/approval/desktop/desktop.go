// Package desktop shows notifications, and hears which button was pressed.
//
// Each notification has a connection of its own, so a bus or a server that has
// restarted needs no special care.
package desktop

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"clawagent/backends"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sync/singleflight"
)

const (
	service = "org.freedesktop.Notifications"
	object  = "/org/freedesktop/Notifications"
	bus     = "org.freedesktop.DBus"

	// patience is how long the bus and the server have to answer.
	patience = 3 * time.Second
)

// errGone means that the bus or the server went away while a notification was up.
var errGone = errors.New("the notification server went away")

// A server is whoever owned the service's name when we connected.
type server struct {
	conn  *dbus.Conn
	owner string // its unique name, which the bus lets nobody else send under
	can   []string
}

// connect gives up, and closes the connection, when ctx ends.
func connect(ctx context.Context) (*server, error) {
	// In order, because a button's signal is followed at once by that of the closing.
	conn, err := dbus.Connect(backends.BusAddress(), dbus.WithContext(ctx),
		dbus.WithSignalHandler(dbus.NewSequentialSignalHandler()))
	if err != nil {
		return nil, err
	}
	s := &server{conn: conn}
	if err := conn.Object(service, object).CallWithContext(ctx, service+".GetCapabilities", 0).Store(&s.can); err != nil {
		return nil, err
	}
	return s, conn.BusObject().CallWithContext(ctx, bus+".GetNameOwner", 0, service).Store(&s.owner)
}

var (
	probes singleflight.Group
	// silent is set if the last probe timed out, as each does where there is no
	// display and systemd fails to start a server that is installed.
	silent atomic.Bool
)

// CanAsk reports whether there is a server that shows text and buttons.
func CanAsk(ctx context.Context) bool {
	if silent.Load() { // the probe still runs its course, and so finds a slow server for the next call
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience/10)
		defer cancel()
	}
	select {
	case result := <-probes.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		s, err := connect(ctx)
		silent.Store(ctx.Err() != nil)
		return err == nil && slices.Contains(s.can, "actions") && slices.Contains(s.can, "body"), nil
	}):
		return result.Val == true
	case <-ctx.Done():
		return false
	}
}

// A note is a notification. Its texts are plain, and must be printable.
type note struct {
	title, body string
	buttons     []button
	urgent      bool
	lasts       time.Duration // in case we are not there to take it down
}

// A button is one answer to a note.
type button struct {
	key, label string
	// main marks the button that dunst's middle click presses. Other servers take
	// any click on the text for the default action, so none of theirs answers.
	main bool
}

const (
	// gnomeButtons is how many buttons GNOME shows.
	gnomeButtons = 3
	// showOthers is the key of a click that asks for the buttons that were left out.
	showOthers = "others"
)

var markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// show shows a note until ctx ends or a person acts on it. It returns the key of
// the button that was pressed, or "" if the note was closed without one.
func show(ctx context.Context, n note) (string, error) {
	for {
		key, err := showOnce(ctx, n)
		if key != showOthers {
			return key, err
		}
		n.buttons = slices.Concat(n.buttons[gnomeButtons:], n.buttons[1:gnomeButtons], n.buttons[:1])
	}
}

func showOnce(ctx context.Context, n note) (string, error) {
	// The connection outlives ctx by what it takes to close the note.
	connected, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(patience, hangUp) })()
	slow := time.AfterFunc(patience, hangUp)
	s, err := connect(connected)
	if err != nil {
		return "", err
	}
	signals := make(chan *dbus.Signal, 16)
	s.conn.Signal(signals)
	id, keys, err := s.notify(connected, n)
	slow.Stop()
	if err != nil {
		return "", err
	}
	defer s.conn.Object(s.owner, object).
		Go(service+".CloseNotification", dbus.FlagNoReplyExpected|dbus.FlagNoAutoStart, nil, id)
	for {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case signal, open := <-signals:
			// Anyone on the bus can send us a signal, whatever we subscribed to.
			switch {
			case !open, signal.Sender == bus && signal.Name == bus+".NameOwnerChanged":
				return "", errGone
			case signal.Sender != s.owner || len(signal.Body) != 2 || signal.Body[0] != id:
			case signal.Name == service+".NotificationClosed":
				return "", nil
			case signal.Name == service+".ActionInvoked":
				if action, _ := signal.Body[1].(string); keys[action] != "" {
					return keys[action], nil
				}
			}
		}
	}
}

// notify returns the note's id, and the button's key for each action on offer.
func (s *server) notify(ctx context.Context, n note) (id uint32, keys map[string]string, err error) {
	call := func(method string, args ...any) *dbus.Call {
		return s.conn.Object(s.owner, object).CallWithContext(ctx, service+"."+method, 0, args...)
	}
	var name, other string
	if err := errors.Join(
		s.conn.AddMatchSignalContext(ctx, dbus.WithMatchSender(s.owner), dbus.WithMatchInterface(service)),
		s.conn.AddMatchSignalContext(ctx, dbus.WithMatchSender(bus), dbus.WithMatchMember("NameOwnerChanged"), dbus.WithMatchArg(0, service)),
		call("GetServerInformation").Store(&name, &other, &other, &other)); err != nil {
		return 0, nil, err
	}
	keys, actions := map[string]string{}, []string{}
	for _, b := range n.buttons {
		action := b.key
		if b.main && name == "dunst" {
			action = "default"
		}
		keys[action] = b.key
		actions = append(actions, action, b.label)
	}
	if name == "gnome-shell" && len(n.buttons) > gnomeButtons {
		n.body = "Click this text for: " + n.buttons[gnomeButtons].label + "\n" + n.body
		keys["default"] = showOthers
		actions = append(actions[:2*gnomeButtons], "default", "Other answers")
	}
	if slices.Contains(s.can, "body-markup") {
		n.body = markup.Replace(n.body)
	}
	hints := map[string]dbus.Variant{}
	if n.urgent {
		hints["urgency"] = dbus.MakeVariant(byte(2))
	}
	lasts := int32(min(n.lasts, 24*time.Hour).Milliseconds())
	err = call("Notify", "clawagent", uint32(0), "dialog-password", n.title, n.body, actions, hints,
		lasts).Store(&id)
	return id, keys, err
}
