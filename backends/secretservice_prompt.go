package backends

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync/atomic"
	"time"

	"github.com/godbus/dbus/v5"
)

func stillLocked(why string) error {
	return fmt.Errorf("the keyring is locked: %s; unlock it on the desktop, and try again", why)
}

// unlock opens an item or a collection, with the desktop's dialog if need be.
func (s service) unlock(ctx context.Context, c call, object dbus.ObjectPath, kind string) error {
	// The items of a collection wait for one dialog. If it was for another item
	// and left this one locked, this one gets its turn.
	key := s.owner + path.Dir(string(object))
	for opened := dbus.ObjectPath(""); ; {
		var locked bool
		err := s.call(ctx, object, "org.freedesktop.DBus.Properties.Get", prefix+kind, "Locked").Store(&locked)
		switch {
		case err != nil || !locked:
			return err
		case c.quiet || opened == object:
			return stillLocked("it did not open")
		}
		opened, err = c.keyring.unlocks.join(ctx, c, key, func(ctx context.Context, c call) (dbus.ObjectPath, error) {
			// A dialog that could not be taken down serves again, or they would pile up.
			if d := c.keyring.dialog(key); d != nil && d.stuck.Load() && d.Err() == nil {
				return "", s.await(ctx, c, d)
			}
			var prompt dbus.ObjectPath
			err := s.call(ctx, servicePath, "Service.Unlock", []dbus.ObjectPath{object}).
				Store(new([]dbus.ObjectPath), &prompt)
			if err != nil || prompt == noObject {
				return object, err
			}
			d := s.show(ctx, prompt)
			c.keyring.dialogs.Store(key, d)
			return object, s.await(ctx, c, d)
		})
		if err != nil {
			return err
		}
	}
}

// A dialog is a context that ends when the dialog does, with errAnswered if all went well.
type dialog struct {
	context.Context
	end    context.CancelCauseFunc
	prompt dbus.ObjectPath
	gnome  bool
	stuck  atomic.Bool // it cannot be taken down
}

var errAnswered = errors.New("answered")

func (k *keyring) dialog(key string) *dialog {
	found, _ := k.dialogs.Load(key)
	d, _ := found.(*dialog)
	return d
}

// prompt shows a dialog, if one is needed, and waits for it.
func (s service) prompt(ctx context.Context, c call, prompt dbus.ObjectPath) error {
	if prompt == noObject {
		return nil
	}
	return s.await(ctx, c, s.show(ctx, prompt))
}

func (s service) show(ctx context.Context, prompt dbus.ObjectPath) *dialog {
	d := &dialog{prompt: prompt, gnome: s.isGnome(ctx)}
	// Behind another program's dialog, there is no telling which is ours.
	d.stuck.Store(d.gnome && len(s.gnomeDialogs(ctx)) > 0)
	d.Context, d.end = context.WithCancelCause(context.Background())
	if ctx.Err() != nil {
		d.end(context.Cause(ctx))
	} else {
		go func() { d.end(s.watch(d, prompt)) }()
	}
	return d
}

// watch raises the dialog, and returns how it ended.
func (s service) watch(ctx context.Context, prompt dbus.ObjectPath) error {
	signals := make(chan *dbus.Signal, 16)
	s.conn.Signal(signals)
	defer s.conn.RemoveSignal(signals)
	for _, match := range [][]dbus.MatchOption{
		{dbus.WithMatchSender(s.owner), dbus.WithMatchObjectPath(prompt)},
		{dbus.WithMatchMember("NameOwnerChanged"), dbus.WithMatchArg(0, s.owner)},
	} {
		if err := s.conn.AddMatchSignalContext(ctx, match...); err != nil {
			return explainBus(ctx, err)
		}
		defer func() { _ = s.conn.RemoveMatchSignal(match...) }()
	}
	// Some keyrings reply only once the dialog has closed.
	shown := s.conn.Object(s.owner, prompt).GoWithContext(ctx, prefix+"Prompt.Prompt", 0, nil, "")
	for {
		select {
		case reply := <-shown.Done:
			if reply.Err != nil {
				return explainBus(ctx, reply.Err)
			}
		case signal, connected := <-signals:
			switch {
			case !connected,
				signal.Sender == "org.freedesktop.DBus" && signal.Name == "org.freedesktop.DBus.NameOwnerChanged" && signal.Body[0] == s.owner:
				return errors.New("the keyring went away while it was locked; try again once it runs")
			case signal.Sender != s.owner || signal.Path != prompt || signal.Name != prefix+"Prompt.Completed" || len(signal.Body) == 0:
			case signal.Body[0] == true:
				return stillLocked("its dialog was dismissed, or could not be shown")
			default:
				return errAnswered
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// await waits for the person. If the wait ends first, it takes the dialog down.
func (s service) await(ctx context.Context, c call, d *dialog) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.unlockTimeout(),
		stillLocked(fmt.Sprintf("nobody answered its dialog within %s", c.unlockTimeout())))
	defer cancel()
	c.notify(
		fmt.Sprintf("waiting up to %s for the keyring to be unlocked; answer the dialog on the desktop",
			c.unlockTimeout()),
	)
	select {
	case <-d.Done():
		if err := context.Cause(d); err != errAnswered {
			return err
		}
		return nil
	case <-ctx.Done():
	}
	if !d.gnome {
		d.end(nil)
		brief, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		s.call(brief, d.prompt, "Prompt.Dismiss")
	} else if !d.stuck.Load() {
		s.cancelGnome(d)
		d.stuck.Store(true) // if it is still there
	}
	return context.Cause(ctx)
}
