package backends

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/godbus/dbus/v5"
)

// attributes pick items of the Secret Service.
type attributes map[string]string

// parseAttributes reads "service=a user=b", "service=a,user=b" or secret-tool's "service a user b".
func parseAttributes(text string) (attributes, error) {
	list, err := words(text)
	if err != nil {
		return nil, err
	}
	if len(list) == 1 && text == list[0] && strings.Count(text, "=") == strings.Count(text, ",")+1 {
		list = strings.Split(text, ",")
	}
	found := attributes{}
	for len(list) > 0 {
		name, value, ok := strings.Cut(list[0], "=")
		list = list[1:]
		if !ok && len(list) > 0 {
			value = list[0]
			list = list[1:]
			ok = true
		}
		if _, repeated := found[name]; !ok || name == "" || repeated {
			found = nil
			break
		}
		found[name] = value
	}
	if len(found) == 0 {
		return nil, errors.New("write each attribute once, as in keyring:service=github user=me")
	}
	return found, nil
}

func (a attributes) fetch(ctx context.Context, c call) (secret, error) {
	s, err := c.keyring.connect(ctx, c)
	if err != nil {
		return secret{}, err
	}
	items, err := s.find(ctx, c, a)
	switch {
	case err != nil:
		return secret{}, err
	case len(items) == 0:
		return secret{}, errors.New(
			"the keyring has no item with these attributes; add it with `secret-tool store`, or correct the source",
		)
	case len(items) > 1:
		return secret{}, fmt.Errorf(
			"%d items of the keyring have these attributes; add one that tells them apart, as `secret-tool search --all` shows",
			len(items))
	}
	value, err := s.read(ctx, c, items[0])
	return secret{value: trim(value)}, err
}

// Every sandbox already hides the bus and the keyring's files.
func (attributes) paths(Options) paths { return paths{} }

// A wireSecret is the Secret Service's (oayays).
type wireSecret struct {
	Session           dbus.ObjectPath
	Parameters, Value []byte
	ContentType       string
}

func (s service) search(ctx context.Context, a attributes) (open, locked []dbus.ObjectPath, err error) {
	err = s.call(ctx, servicePath, "Service.SearchItems", a).Store(&open, &locked)
	return open, locked, err
}

// session opens a transfer. It is in the clear, on a bus that only the user's own programs can reach.
func (s service) session(ctx context.Context) (path dbus.ObjectPath, end func(), err error) {
	err = s.call(ctx, servicePath, "Service.OpenSession", "plain", dbus.MakeVariant("")).Store(new(dbus.Variant), &path)
	return path, func() { s.call(ctx, path, "Session.Close") }, err
}

// read returns an item's secret, once it is unlocked.
func (s service) read(ctx context.Context, c call, item dbus.ObjectPath) (string, error) {
	if err := s.unlock(ctx, c, item, "Item"); err != nil {
		return "", err
	}
	session, end, err := s.session(ctx)
	if err != nil {
		return "", err
	}
	defer end()
	var got wireSecret
	err = s.call(ctx, item, "Item.GetSecret", session).Store(&got)
	return string(got.Value), err
}

// defaultCollection fails with errNoKeyring if the user keeps no keyring.
func (s service) defaultCollection(ctx context.Context) (path dbus.ObjectPath, err error) {
	if err = s.call(ctx, servicePath, "Service.ReadAlias", "default").Store(&path); err == nil && path == noObject {
		err = fmt.Errorf("%w: none is the default; make one in your password manager", errNoKeyring)
	}
	return path, err
}

// create puts an item in the default collection.
func (s service) create(ctx context.Context, c call, label string, a attributes, value string) error {
	collection, err := s.defaultCollection(ctx)
	if err == nil {
		err = s.unlock(ctx, c, collection, "Collection")
	}
	if err != nil {
		return err
	}
	session, end, err := s.session(ctx)
	if err != nil {
		return err
	}
	defer end()
	properties := map[string]dbus.Variant{
		prefix + "Item.Label":      dbus.MakeVariant(label),
		prefix + "Item.Attributes": dbus.MakeVariant(a),
	}
	var item, prompt dbus.ObjectPath
	if err := s.call(ctx, collection, "Collection.CreateItem", properties, wireSecret{session, nil, []byte(value), "text/plain"}, true).Store(&item, &prompt); err != nil {
		return err
	}
	return s.prompt(ctx, c, prompt)
}

// remove deletes the items that match.
func (s service) remove(ctx context.Context, c call, a attributes) error {
	items, err := s.find(ctx, c, a)
	for _, item := range items {
		var prompt dbus.ObjectPath
		if err = s.call(ctx, item, "Item.Delete").Store(&prompt); err == nil {
			err = s.prompt(ctx, c, prompt)
		}
		if err != nil {
			break
		}
	}
	return err
}
