package backends

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	serviceName = "org.freedesktop.secrets"
	servicePath = "/org/freedesktop/secrets"
	prefix      = "org.freedesktop.Secret."
	noObject    = "/"
	// busTimeout is for a call that needs no person. It allows for starting the keyring.
	busTimeout = 25 * time.Second
)

var errNoKeyring = errors.New("there is no desktop keyring")

// keyring keeps one connection, since some keyrings remember a person's consent per connection.
type keyring struct {
	mu      sync.Mutex
	conn    *dbus.Conn
	dials   flights[*dbus.Conn]
	unlocks flights[dbus.ObjectPath]
	dialogs sync.Map // the last *dialog, by the key of unlocks
}

// A service is one run of the keyring's program, addressed by its unique name.
type service struct {
	conn  *dbus.Conn
	owner string
}

// connect finds the keyring anew for each fetch, so that a restart needs no handling.
func (k *keyring) connect(ctx context.Context, c call) (s service, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, busTimeout,
		errors.New("the session bus does not answer; log in again"))
	defer cancel()
	if s.conn, err = k.dials.join(ctx, c, "", k.dial); err != nil {
		return s, err
	}
	if s.owner, err = s.ownerOf(ctx, serviceName); err != nil {
		err = s.conn.BusObject().
			CallWithContext(ctx, "org.freedesktop.DBus.StartServiceByName", 0, serviceName, uint32(0)).
			Err
		if err == nil {
			s.owner, err = s.ownerOf(ctx, serviceName)
		}
	}
	if e, ok := errors.AsType[dbus.Error](err); ok && e.Name == "org.freedesktop.DBus.Error.ServiceUnknown" {
		return s, fmt.Errorf("%w on the session bus; start gnome-keyring, KWallet or KeePassXC", errNoKeyring)
	}
	return s, explainBus(ctx, err)
}

func (s service) ownerOf(ctx context.Context, name string) (owner string, err error) {
	err = s.conn.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.GetNameOwner", 0, name).Store(&owner)
	return owner, err
}

// BusAddress is where the session bus is. godbus would launch one, and ignores XDG_RUNTIME_DIR.
func BusAddress() string {
	address := os.Getenv("DBUS_SESSION_BUS_ADDRESS")
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" && !strings.Contains(address, "unix:") {
		return "unix:path=" + dbus.EscapeBusAddressValue(dir+"/bus")
	}
	return address
}

func (k *keyring) dial(ctx context.Context, _ call) (*dbus.Conn, error) {
	k.mu.Lock()
	conn := k.conn
	k.mu.Unlock()
	if conn != nil && conn.Connected() {
		return conn, nil
	}
	life, hangUp := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, hangUp)()
	conn, err := dbus.Connect(BusAddress(), dbus.WithContext(life))
	if err != nil {
		return nil, fmt.Errorf(
			"%w: the session bus cannot be reached; log in to a desktop, or start clawagent with DBUS_SESSION_BUS_ADDRESS set",
			errNoKeyring)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.conn = conn
	return conn, nil
}

func (k *keyring) close() {
	k.dials.settle()
	k.unlocks.settle()
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.conn != nil {
		_ = k.conn.Close()
	}
}

// call calls a method of the Secret Service, or another if its name is given in full.
func (s service) call(ctx context.Context, path dbus.ObjectPath, method string, args ...any) *dbus.Call {
	if !strings.HasPrefix(method, "org.") {
		method = prefix + method
	}
	ctx, cancel := context.WithTimeoutCause(ctx, busTimeout,
		errors.New("the keyring does not answer; unlock it if it shows a dialog, or else restart it"))
	defer cancel()
	result := s.conn.Object(s.owner, path).CallWithContext(ctx, method, 0, args...)
	return &dbus.Call{Body: result.Body, Err: explainBus(ctx, result.Err)}
}

func explainBus(ctx context.Context, err error) error {
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("the keyring failed (%w); check that it runs, and try again", err)
}
