package backends

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"filippo.io/age"
)

const storeVersion = 1

// contents is the store once it is decrypted.
type contents struct {
	Version int                     `json:"version"`
	Secrets map[string]storedSecret `json:"secrets"`
}

type storedSecret struct {
	Value   string    `json:"value"`
	Updated time.Time `json:"updated"`
}

func storePath(dir string) string { return dir + "/store.age" }

// CheckName refuses what cannot name a secret in the store.
func CheckName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./@-"
	if name == "" || len(name) > 128 || name[0] == '-' || strings.Trim(name, allowed) != "" {
		return errors.New("a secret's name is 1 to 128 letters, digits and _ . / @ -, and does not start with -")
	}
	return nil
}

// readStore returns the store, still sealed, or fs.ErrNotExist if there is none.
func readStore(dir string) (string, error) {
	sealed, err := readPrivate(storePath(dir), false)
	if errors.Is(err, fs.ErrNotExist) && exists(storePath(dir)) {
		return "", fmt.Errorf("%s is a link to nothing; put back what it points to", storePath(dir))
	}
	return sealed, err
}

func unseal(dir, sealed string, key *age.X25519Identity) (store contents, err error) {
	text, err := decrypt(sealed, key)
	if err == nil {
		err = json.Unmarshal([]byte(text), &store)
	}
	if store.Version > storeVersion {
		return store, fmt.Errorf("%s has format %d, and this clawagent knows %d; upgrade it",
			storePath(dir), store.Version, storeVersion)
	} else if err != nil || store.Version != storeVersion || store.Secrets == nil {
		return store, errDamaged(dir)
	}
	return store, nil
}

func errDamaged(dir string) error {
	return fmt.Errorf("%s is damaged; restore it from a backup, or move it away to start a new store", storePath(dir))
}

// storeCache spares the daemon from decrypting at every use.
type storeCache struct {
	key  atomic.Pointer[age.X25519Identity]
	last atomic.Pointer[opened]
}

type opened struct {
	head string
	contents
}

// headSize reaches into the random part of an age header, which is new at each
// write. A file's times, size and inode can all repeat.
const headSize = 128

func (cache *storeCache) load(ctx context.Context, c call) (contents, error) {
	if last := cache.last.Load(); last != nil && last.head == head(storePath(c.StoreDir)) {
		return last.contents, nil
	}
	sealed, err := readStore(c.StoreDir)
	if errors.Is(err, fs.ErrNotExist) {
		return contents{}, nil
	} else if err != nil {
		return contents{}, err
	}
	key := cache.key.Load()
	if !opens(key, sealed) {
		if key, err = findKey(ctx, c, sealed, nil); err != nil {
			return contents{}, err
		}
		cache.key.Store(key)
		return cache.load(ctx, c) // it may have changed while a person was asked
	}
	store, err := unseal(c.StoreDir, sealed, key)
	if err == nil {
		cache.last.Store(&opened{strings.Clone(sealed[:headSize]), store})
	}
	return store, err
}

func head(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	buffer := make([]byte, headSize)
	n, _ := io.ReadFull(f, buffer)
	return string(buffer[:n])
}

// stored is the name of a secret in the store.
type stored string

func (name stored) fetch(ctx context.Context, c call) (secret, error) {
	store, err := c.store.load(ctx, c)
	found, ok := store.Secrets[string(name)]
	if err == nil && !ok {
		err = fmt.Errorf("the store has no secret %s; run `clawagent secret set %[1]s` in a terminal", name)
	}
	return secret{value: found.Value}, err
}

// They are named one by one, since either may be a link to somewhere else.
func (stored) paths(o Options) paths {
	return paths{files: []string{storePath(o.StoreDir), keyPath(o.StoreDir)}}
}
