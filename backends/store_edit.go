package backends

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"clawagent/internal/atomicfile"

	"filippo.io/age"
)

// A Store is the built-in store, as a command sees it. It needs no daemon.
type Store struct {
	Dir        string
	Passphrase func() (string, error) // asks for the store's, if it has one; may be nil
	Notify     func(message string)   // may be nil
}

// A Listing describes a stored secret.
type Listing struct {
	Name    string    `json:"name"`
	Updated time.Time `json:"updated"`
}

// Set adds or replaces a secret. The first one makes the store.
func (s Store) Set(ctx context.Context, name, value string) error {
	if err := errors.Join(CheckName(name), checkValue(value)); err != nil {
		return err
	} else if !utf8.ValidString(value) {
		return errors.New("the value is not UTF-8 text; store it as base64")
	}
	return s.edit(ctx, func(c call, store contents, key *age.X25519Identity) (err error) {
		if key == nil {
			if key, err = s.firstKey(ctx, c); err != nil {
				return err
			}
		}
		store.Secrets[name] = storedSecret{value, time.Now().UTC().Truncate(time.Second)}
		return s.write(store, key)
	})
}

// Remove deletes a secret.
func (s Store) Remove(ctx context.Context, name string) error {
	return s.edit(ctx, func(_ call, store contents, key *age.X25519Identity) error {
		if _, ok := store.Secrets[name]; !ok {
			return errors.New("the store has no such secret; `clawagent secret list` shows the names")
		}
		delete(store.Secrets, name)
		return s.write(store, key)
	})
}

// List returns the secrets in order of name.
func (s Store) List(ctx context.Context) ([]Listing, error) {
	list := []Listing{}
	err := s.open(ctx, func(_ call, store contents, _ *age.X25519Identity) error {
		for name, found := range store.Secrets {
			list = append(list, Listing{name, found.Updated})
		}
		return nil
	})
	slices.SortFunc(list, func(a, b Listing) int { return strings.Compare(a.Name, b.Name) })
	return list, err
}

// Place says where the key is, or "" if there is no store yet.
func (s Store) Place() KeyPlace {
	switch {
	case strings.HasPrefix(head(keyPath(s.Dir)), ageMagic):
		return WithPassphrase
	case exists(keyPath(s.Dir)):
		return InFile
	case exists(storePath(s.Dir)):
		return InKeyring
	}
	return ""
}

// Key returns the key from its file, for Vault.Unlock.
func (s Store) Key() (string, error) {
	key, err := readKeyFile(s.Dir, s.Passphrase)
	if err != nil {
		return "", err
	}
	return key.String(), nil
}

// MoveKey changes where the key is kept, and makes the store if there is none.
// For WithPassphrase it calls choose, once the store is open.
func (s Store) MoveKey(ctx context.Context, place KeyPlace, choose func() (string, error)) error {
	return s.edit(ctx, func(c call, store contents, key *age.X25519Identity) (err error) {
		var passphrase string
		if place == WithPassphrase {
			passphrase, err = choose()
		}
		if err == nil && key == nil {
			key, err = age.GenerateX25519Identity()
		}
		if err == nil {
			err = keepKey(ctx, c, key, place, passphrase)
		}
		if err != nil {
			return err
		}
		return s.write(store, key)
	})
}

func (s Store) firstKey(ctx context.Context, c call) (*age.X25519Identity, error) {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	if err = keepKey(ctx, c, key, InKeyring, ""); errors.Is(err, errNoKeyring) {
		return key, keepKey(ctx, c, key, InFile, "")
	} else if err != nil {
		return nil, fmt.Errorf("%w; to keep the store's key in a file instead, run `clawagent secret key file`", err)
	}
	return key, nil
}

// A visit is given the store and its key, which is nil only if neither exists.
type visit func(call, contents, *age.X25519Identity) error

func (s Store) open(ctx context.Context, do visit) error {
	c := call{state: newState(""), Options: Options{StoreDir: s.Dir}, notify: s.Notify}
	defer c.close(nil)
	if c.notify == nil {
		c.notify = func(string) {}
	}
	store := contents{storeVersion, map[string]storedSecret{}}
	var key *age.X25519Identity
	sealed, err := readStore(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		// A key without a store may belong to a backup, so it is used and not replaced.
		err = nil
		if exists(keyPath(s.Dir)) {
			key, err = readKeyFile(s.Dir, s.Passphrase)
		}
	} else if err == nil {
		if key, err = findKey(ctx, c, sealed, s.Passphrase); err == nil {
			store, err = unseal(s.Dir, sealed, key)
		}
	}
	if err != nil {
		return err
	}
	return do(c, store, key)
}

// edit is open, with other writers kept out.
func (s Store) edit(ctx context.Context, do visit) error {
	unlock, err := lockFile(ctx, storeLockPath(s.Dir), func() {
		if s.Notify != nil {
			s.Notify("waiting for another command that is changing the store")
		}
	})
	if err != nil {
		return err
	}
	defer unlock()
	return s.open(ctx, do)
}

func (s Store) write(store contents, key *age.X25519Identity) error {
	text, _ := json.Marshal(store)
	sealed, err := encrypt(string(text), key.Recipient())
	if err != nil {
		return err
	} else if len(sealed) > maxDocument {
		return fmt.Errorf("the store would pass its limit of %d MiB; remove some secrets", maxDocument>>20)
	}
	return replace(storePath(s.Dir), sealed)
}

func replace(path, text string) error {
	if err := atomicfile.Write(path, []byte(text)); err != nil {
		return fmt.Errorf("%s is unchanged, since it cannot be written: %w", path, err)
	}
	return nil
}
