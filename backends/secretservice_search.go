package backends

import (
	"context"
	"slices"

	"github.com/godbus/dbus/v5"
)

// find returns the items that match. gnome-keyring lists those of a locked collection too. KeePassXC
// lists none, or does not answer until one is open, so there a collection is unlocked before it is ruled out.
func (s service) find(ctx context.Context, c call, a attributes) ([]dbus.ObjectPath, error) {
	var locked []dbus.ObjectPath
	searchable := true
	if !s.isGnome(ctx) {
		var open []dbus.ObjectPath
		open, locked = s.collections(ctx)
		searchable = len(open) > 0 || len(locked) == 0
	}
	for {
		if searchable {
			open, shut, err := s.search(ctx, a)
			if items := slices.Concat(open, shut); err != nil || len(items) > 0 || len(locked) == 0 {
				return items, err
			}
		}
		if err := s.unlock(ctx, c, locked[0], "Collection"); err != nil {
			return nil, err
		}
		locked = locked[1:]
		searchable = true
	}
}

func (s service) collections(ctx context.Context) (open, locked []dbus.ObjectPath) {
	const get = "org.freedesktop.DBus.Properties.Get"
	var all []dbus.ObjectPath
	_ = s.call(ctx, servicePath, get, prefix+"Service", "Collections").Store(&all) // a search will say what is wrong
	for _, collection := range all {
		var isLocked bool
		_ = s.call(ctx, collection, get, prefix+"Collection", "Locked").Store(&isLocked)
		if isLocked {
			locked = append(locked, collection)
		} else {
			open = append(open, collection)
		}
	}
	return open, locked
}
