package backends

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"filippo.io/age"
)

// A KeyPlace is where the store's key is kept.
type KeyPlace string

// The places. Without a key file, the key is in the keyring.
const (
	InKeyring      KeyPlace = "keyring"
	InFile         KeyPlace = "file"
	WithPassphrase KeyPlace = "passphrase"
)

const ageMagic = "age-encryption.org/"

// ErrPassphrase means that the store's key has a passphrase, and there was nobody to ask for it.
var ErrPassphrase = errors.New("the store is locked with a passphrase; run `clawagent unlock` in a terminal")

func keyPath(dir string) string { return dir + "/store.key" }

// keyItem describes a key's item in the keyring, or with nil, that of any store.
func keyItem(key *age.X25519Identity) attributes {
	a := attributes{"application": "clawagent", "purpose": "store-key"}
	if key != nil {
		a["recipient"] = key.Recipient().String()
	}
	return a
}

// parseKey returns nil for anything but a key as age-keygen writes it.
func parseKey(text string) (key *age.X25519Identity) {
	if keys, err := age.ParseIdentities(strings.NewReader(trim(text))); err == nil {
		key, _ = keys[0].(*age.X25519Identity)
	}
	return key
}

func opens(key *age.X25519Identity, sealed string) bool {
	if key == nil {
		return false
	}
	_, err := age.Decrypt(strings.NewReader(sealed), key)
	return err == nil
}

// findKey returns the key that opens a store. passphrase may be nil.
func findKey(
	ctx context.Context,
	c call,
	sealed string,
	passphrase func() (string, error),
) (*age.X25519Identity, error) {
	if !strings.HasPrefix(sealed, ageMagic) {
		return nil, errDamaged(c.StoreDir)
	}
	key, err := readKeyFile(c.StoreDir, passphrase)
	if err == nil && !opens(key, sealed) {
		return nil, fmt.Errorf("%s does not open %s; restore the pair from a backup",
			keyPath(c.StoreDir), storePath(c.StoreDir))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if key, err = keyFromKeyring(ctx, c, sealed); errors.Is(err, errNoKeyring) {
		return nil, fmt.Errorf("cannot find the store's key: %s is missing, and %w", keyPath(c.StoreDir), err)
	} else if err == nil && key == nil {
		// A keyring shows nothing of a database that is closed, so the key may well be safe.
		return nil, fmt.Errorf("cannot find the store's key: %s is missing, and the keyring does not have it in view; "+
			"open and unlock the keyring or database that holds it, or restore it from a backup", keyPath(c.StoreDir))
	}
	return key, err
}

func readKeyFile(dir string, passphrase func() (string, error)) (*age.X25519Identity, error) {
	text, err := readPrivate(keyPath(dir), false)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(text, ageMagic) {
		if passphrase == nil {
			return nil, ErrPassphrase
		}
		phrase, err := passphrase()
		if err != nil {
			return nil, err
		}
		identity, err := age.NewScryptIdentity(phrase)
		if err == nil {
			text, err = decrypt(text, identity)
		}
		if err != nil {
			return nil, errors.New("that is not the store's passphrase; try again")
		}
	}
	if key := parseKey(text); key != nil {
		return key, nil
	}
	return nil, fmt.Errorf("%s is damaged; restore it from a backup", keyPath(dir))
}

// keyFromKeyring returns nil if none of the keyring's store keys fits.
func keyFromKeyring(ctx context.Context, c call, sealed string) (*age.X25519Identity, error) {
	s, err := c.keyring.connect(ctx, c)
	if err != nil {
		return nil, err
	}
	items, err := s.find(ctx, c, keyItem(nil))
	for _, item := range items {
		text, err := s.read(ctx, c, item)
		if key := parseKey(text); err != nil || opens(key, sealed) {
			return key, err
		}
	}
	return nil, err
}

// keepKey puts the key in one place. It leaves its old place only once it is safe in the new.
func keepKey(ctx context.Context, c call, key *age.X25519Identity, place KeyPlace, passphrase string) error {
	text := key.String() + "\n"
	err := error(nil)
	switch place {
	case InKeyring:
		return keepInKeyring(ctx, c, key)
	case WithPassphrase:
		var to *age.ScryptRecipient
		if to, err = age.NewScryptRecipient(passphrase); err == nil {
			text, err = encrypt(text, to)
		}
	}
	wasInKeyring := exists(storePath(c.StoreDir)) && !exists(keyPath(c.StoreDir))
	if err == nil {
		err = replace(keyPath(c.StoreDir), text)
	}
	if err != nil || !wasInKeyring {
		return err
	}
	s, err := c.keyring.connect(ctx, c)
	if err == nil {
		err = s.remove(ctx, c, keyItem(key))
	}
	if err != nil {
		return fmt.Errorf("the key is in its new place, but the keyring still has a copy that you should delete: %w",
			err)
	}
	return nil
}

func keepInKeyring(ctx context.Context, c call, key *age.X25519Identity) error {
	s, err := c.keyring.connect(ctx, c)
	if err == nil {
		err = s.create(ctx, c, "Key of clawagent's secret store", keyItem(key), key.String())
	}
	if err != nil {
		return err
	}
	if back, err := keyItem(key).fetch(ctx, c); err != nil || back.value != key.String() {
		return errors.Join(errors.New("the keyring did not keep the store's key"), err)
	}
	if err := os.Remove(keyPath(c.StoreDir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
