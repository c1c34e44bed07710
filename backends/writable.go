package backends

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"clawagent/internal/atomicfile"

	"golang.org/x/sys/unix"
)

// A writable backend can be given a new value.
type writable interface {
	// checkWritable changes nothing.
	checkWritable(c call) error
	// write returns once the value would outlast a crash. The backend must have been read in this call.
	write(ctx context.Context, c call, value string) error
}

func (path file) checkWritable(call) error {
	f, err := os.OpenFile(string(path), os.O_WRONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return checkReplaceable(string(path))
	}
	if err != nil {
		return fmt.Errorf("%w; make it writable, or use another source", err)
	}
	return f.Close()
}

// write changes the file in place, since a new file of the same name would not be hidden from the sessions that
// are open. One write covers all of the old text, so a daemon that is killed leaves one value or the other.
func (path file) write(_ context.Context, _ call, value string) error {
	f, err := os.OpenFile(string(path), os.O_WRONLY|os.O_CREATE|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	old, err := f.Stat()
	if err != nil {
		return err
	}
	padding := strings.Repeat("\n", max(1, int(old.Size())-len(value)))
	if _, err := f.WriteString(value + padding); err != nil {
		return err
	}
	return f.Truncate(int64(len(value) + 1))
}

func (stored) checkWritable(c call) error { return checkReplaceable(storePath(c.StoreDir)) }

// write uses the key that the read found, so it raises no dialog and works although a lock has come between.
func (name stored) write(ctx context.Context, c call, value string) error {
	unlock, err := lockFile(ctx, storeLockPath(c.StoreDir), nil)
	if err != nil {
		return err
	}
	defer unlock()
	sealed, err := readStore(c.StoreDir)
	if err != nil {
		return err
	}
	key := c.store.key.Load()
	store, err := unseal(c.StoreDir, sealed, key)
	if err != nil {
		return err
	}
	store.Secrets[string(name)] = storedSecret{value, time.Now().UTC().Truncate(time.Second)}
	return Store{Dir: c.StoreDir}.write(store, key)
}

func checkReplaceable(path string) error {
	draft, err := atomicfile.NewDraft(path, []byte("\n"))
	if err != nil {
		return fmt.Errorf("%w; make the folder of %s writable, or use another source", err, path)
	}
	draft.Close()
	return nil
}

// lockRefresh keeps the daemon, `check` and `login` from using or replacing one refresh token at once.
func lockRefresh(ctx context.Context, dir string, source Source) (unlock func(), err error) {
	place := sha256.Sum256(fmt.Append(nil, source.from))
	return lockFile(ctx, fmt.Sprintf("%s/refresh-%x.lock", dir, place[:8]), nil)
}

// lockFile waits for a lock that holds between processes. If that takes long, it calls slow, which may be nil.
func lockFile(ctx context.Context, path string, slow func()) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for tries := 1; ; tries++ {
		err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return func() { _ = lock.Close() }, nil
		}
		if err != unix.EWOULDBLOCK {
			_ = lock.Close()
			return nil, fmt.Errorf("cannot lock %s: %w", path, err)
		}
		if ctx.Err() != nil {
			_ = lock.Close()
			return nil, context.Cause(ctx)
		}
		if tries == 200 && slow != nil {
			slow()
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func storeLockPath(dir string) string { return dir + "/store.lock" }
