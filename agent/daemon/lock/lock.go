// Package lock carries out `clawagent lock`: while it holds, no secret is fetched.
package lock

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"clawagent/agent/audit"
	"clawagent/agent/daemon/lock/logind"
	"clawagent/agent/policy"
	"clawagent/backends"

	"github.com/rs/zerolog"
	"golang.org/x/crypto/bcrypt"
)

// state is kept in the runtime folder, so that restarting the daemon does not unlock it.
type state struct {
	Version  int          `json:"version"`
	By       logind.Event `json:"by,omitempty"`       // empty if the user locked
	Password string       `json:"password,omitempty"` // its bcrypt hash
}

func path(runtimeDir string) string { return runtimeDir + "/locked" }

// read returns nil only if there is no lock file. One that cannot be read still locks.
func read(runtimeDir string) *state {
	text, err := os.ReadFile(path(runtimeDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var st state
	_ = json.Unmarshal(text, &st)
	return &st
}

func (st *state) cause() error {
	switch {
	case st == nil:
		return nil
	case st.By != "":
		return fmt.Errorf("clawagent is locked (%s); the user can unlock the screen, or run `clawagent unlock`", st.By)
	}
	return errors.New("clawagent is locked; the user can run `clawagent unlock` in a terminal")
}

func (st *state) hasPassword() bool { return st != nil && st.Password != "" }

// HasPassword reports whether unlocking needs a password.
func HasPassword(runtimeDir string) bool { return read(runtimeDir).hasPassword() }

// Cause says why secrets are refused, or is nil.
func Cause(runtimeDir string) error { return read(runtimeDir).cause() }

// A Lock guards the daemon's secrets.
type Lock struct {
	runtimeDir string
	secrets    *backends.Cache
	policy     *policy.Policy
	log        zerolog.Logger

	mu    sync.Mutex
	state *state // nil while unlocked

	events       []string // like stopWatching, changed only while a config is applied
	stopWatching context.CancelFunc
}

// Open takes over the lock as the last daemon left it.
func Open(runtimeDir string, secrets *backends.Cache, p *policy.Policy, log zerolog.Logger) *Lock {
	l := &Lock{runtimeDir: runtimeDir, secrets: secrets, policy: p, log: log, state: read(runtimeDir)}
	if l.state != nil {
		secrets.Lock(l.state.cause())
	}
	return l
}

// Locked reports whether secrets are refused.
func (l *Lock) Locked() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state != nil
}

// Lock locks for the user. If there is a password, Unlock must give it.
func (l *Lock) Lock(password string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	st, err := l.state.relock(password)
	if err != nil {
		return err
	}
	return l.set(st)
}

// relock returns the state after the user has locked. The old one may be nil.
func (st *state) relock(password string) (next state, _ error) {
	switch {
	case st.hasPassword() && password != "":
		return next, errors.New("already locked with a password; unlock first to choose another")
	case st.hasPassword():
		next.Password = st.Password
	case password != "":
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
		if err != nil {
			return next, errors.New("not locked: the password is over the limit of 72 bytes")
		}
		next.Password = string(hash)
	}
	return next, nil
}

// write is in place: on a full disk an empty file can still be made, and that locks too.
func (st state) write(runtimeDir string) error {
	st.Version = 1
	text, _ := json.Marshal(st)
	return os.WriteFile(path(runtimeDir), text, 0o600)
}

// Leave locks for the next daemon, while none runs.
func Leave(runtimeDir, password string) error {
	st, err := read(runtimeDir).relock(password)
	if err != nil {
		return err
	}
	return st.write(runtimeDir)
}

// Save writes the lock again, after its folder was lost.
func (l *Lock) Save() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state != nil {
		_ = l.state.write(l.runtimeDir)
	}
}

// Unlock unlocks for the user. storeKey is that of a store with a passphrase, or "".
func (l *Lock) Unlock(password, storeKey string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state.hasPassword() && bcrypt.CompareHashAndPassword([]byte(l.state.Password), []byte(password)) != nil {
		wrong := errors.New("that is not the password given to `clawagent lock`; try again")
		return l.policy.Refuse(nil, audit.Record{Kind: audit.Config, Event: "unlock"}, wrong)
	}
	return l.clear("the user", storeKey)
}

// set locks even if the disk is full. The mutex must be held.
func (l *Lock) set(st state) error {
	l.state = &st
	err := st.write(l.runtimeDir)
	l.secrets.Lock(st.cause())
	record := audit.Record{Kind: audit.Config, Event: "lock", Summary: "by " + cmp.Or(string(st.By), "the user")}
	if _, err := l.policy.Write(record); err != nil {
		l.log.Error().Err(err).Str("event", record.Event).Msg("cannot write the audit log")
		l.policy.Owe(record, func() {})
	}
	if err != nil {
		return fmt.Errorf("locked, but perhaps only until the daemon restarts: %w", err)
	}
	return nil
}

// clear unlocks only if that can be logged. The mutex must be held.
func (l *Lock) clear(by, storeKey string) error {
	if _, err := l.policy.Write(audit.Record{Kind: audit.Config, Event: "unlock", Summary: "by " + by}); err != nil {
		return err
	}
	if err := os.Remove(path(l.runtimeDir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.state = nil
	l.secrets.Unlock(storeKey)
	l.secrets.Warm()
	return nil
}

// LockOn has the events of proxy.lock_on lock, from now on.
func (l *Lock) LockOn(events []string) {
	if slices.Equal(l.events, events) {
		return
	}
	if l.stopWatching != nil {
		l.stopWatching()
	}
	l.events = events
	if len(events) == 0 {
		return
	}
	var ctx context.Context
	ctx, l.stopWatching = context.WithCancel(context.Background())
	go logind.Watch(ctx, func(event logind.Event) {
		if event == logind.ScreenUnlock {
			l.unlockWithScreen()
		} else if slices.Contains(events, string(event)) {
			l.lockFor(event)
		}
	}, func(err error) { l.log.Warn().Err(err).Msg("proxy.lock_on has no effect for now") })
}

func (l *Lock) lockFor(event logind.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state != nil {
		return
	}
	if err := l.set(state{By: event}); err != nil {
		l.log.Error().Err(err).Send()
	}
}

// unlockWithScreen undoes lockFor, and never a lock that the user set.
func (l *Lock) unlockWithScreen() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state == nil || l.state.By == "" {
		return
	}
	if err := l.clear(string(logind.ScreenUnlock), ""); err != nil {
		l.log.Error().Err(err).Msg("still locked")
	}
}
