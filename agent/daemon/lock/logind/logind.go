// Package logind reports when the user's screen locks and when the machine goes to sleep.
package logind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/godbus/dbus/v5"
)

// An Event is named as in the config.
type Event string

// The events.
const (
	ScreenLock   Event = "screen_lock"
	ScreenUnlock Event = "screen_unlock"
	Suspend      Event = "suspend"
)

const (
	name    = "org.freedesktop.login1"
	manager = name + ".Manager"
	session = name + ".Session"
)

// Watch reports events until ctx ends. It calls lost each time the bus goes out of reach, and keeps trying.
func Watch(ctx context.Context, report func(Event), lost func(error)) {
	for told := false; ; {
		connected, err := watch(ctx, report)
		if ctx.Err() != nil {
			return
		} else if connected || !told {
			lost(err)
			told = true
		}
		time.Sleep(time.Second)
	}
}

// Check reports why Watch would hear nothing.
func Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	conn, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err == nil {
		_, err = sessions(conn)
	}
	if err != nil {
		return fmt.Errorf("cannot reach logind (%w); start it, or remove this setting", err)
	}
	return nil
}

func watch(ctx context.Context, report func(Event)) (connected bool, _ error) {
	// Signals must keep their order: an unlock must not overtake a later lock.
	conn, err := dbus.ConnectSystemBus(dbus.WithContext(ctx), dbus.WithSignalHandler(dbus.NewSequentialSignalHandler()))
	if err != nil {
		return false, err
	}
	defer conn.Close()
	signals := make(chan *dbus.Signal, 16)
	conn.Signal(signals)
	if err := errors.Join(conn.AddMatchSignal(dbus.WithMatchSender(name)),
		conn.AddMatchSignal(dbus.WithMatchMember("NameOwnerChanged"), dbus.WithMatchArg(0, name))); err != nil {
		return false, err
	}
	// The screen may have locked while we, or logind, were away.
	catchUp := func() {
		list, _ := sessions(conn)
		for _, s := range list {
			var locked bool
			if int(s.UID) == os.Getuid() &&
				conn.Object(name, s.Path).StoreProperty(session+".LockedHint", &locked) == nil &&
				locked {
				report(ScreenLock)
			}
		}
	}
	catchUp()
	for signal := range signals {
		if signal.Name == "org.freedesktop.DBus.NameOwnerChanged" {
			catchUp()
		}
		event := eventOf(signal)
		// Any user can address a signal to us, whatever we subscribed to.
		if event != "" && signal.Sender == owner(conn) && (event == Suspend || ours(conn, signal.Path)) {
			report(event)
		}
	}
	return true, errors.New("the system bus went away")
}

// eventOf knows both ways that a screen locks: logind asks for it, or the desktop says that it has.
func eventOf(signal *dbus.Signal) Event {
	switch signal.Name {
	case session + ".Lock":
		return ScreenLock
	case session + ".Unlock":
		return ScreenUnlock
	case manager + ".PrepareForSleep":
		if len(signal.Body) == 1 && signal.Body[0] == true {
			return Suspend
		}
	case "org.freedesktop.DBus.Properties.PropertiesChanged":
		var kind string
		var changed map[string]dbus.Variant
		if dbus.Store(signal.Body, &kind, &changed, new([]string)) == nil && kind == session {
			if locked, ok := changed["LockedHint"].Value().(bool); ok && locked {
				return ScreenLock
			} else if ok {
				return ScreenUnlock
			}
		}
	}
	return ""
}

func owner(conn *dbus.Conn) (unique string) {
	_ = conn.BusObject().Call("org.freedesktop.DBus.GetNameOwner", 0, name).Store(&unique)
	return unique
}

type login struct {
	ID         string
	UID        uint32
	User, Seat string
	Path       dbus.ObjectPath
}

func sessions(conn *dbus.Conn) (list []login, err error) {
	err = conn.Object(name, "/org/freedesktop/login1").Call(manager+".ListSessions", 0).Store(&list)
	return list, err
}

func ours(conn *dbus.Conn, path dbus.ObjectPath) bool {
	list, _ := sessions(conn)
	return slices.ContainsFunc(list, func(s login) bool { return s.Path == path && int(s.UID) == os.Getuid() })
}
