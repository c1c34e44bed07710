package backends

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

var (
	bwClientID     = input{unit: "bw-client-id", variable: "BW_CLIENTID"}
	bwClientSecret = input{unit: "bw-client-secret", variable: "BW_CLIENTSECRET"}
	bwPassword     = input{unit: "bw-master-password", variable: "BW_PASSWORD"}
)

// A bitwardenItem is an item's id or name.
type bitwardenItem string

func parseBitwarden(id string) (bitwardenItem, error) {
	if strings.HasPrefix(id, "-") {
		return "", errors.New("bw would take this item for a flag; use its id")
	}
	return bitwardenItem(id), nil
}

func (o Options) bw() helper {
	return helper{program: cmp.Or(o.BwBinary, "bw"), setting: "proxy.bw_binary"}
}

func (id bitwardenItem) fetch(ctx context.Context, c call) (secret, error) {
	b := &c.bitwarden
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return secret{}, context.Cause(ctx)
	}
	if err := b.open(ctx, c); err != nil {
		return secret{}, err
	}
	// bw takes a name for a search: it gives any one item that contains it, and fails if there are several.
	text, err := b.run(ctx, nil, "get", "item", string(id))
	items := []json.RawMessage{json.RawMessage(text)}
	if said(err, "More than one result") {
		if text, err = b.run(ctx, nil, "list", "items", "--search", string(id)); err == nil {
			_ = json.Unmarshal([]byte(text), &items)
		}
	}
	const cure = "check that exactly one item has that id or name"
	if err != nil {
		return secret{}, advise(err, cure)
	}
	items = slices.DeleteFunc(items, id.isAnother)
	if len(items) != 1 {
		return secret{}, fmt.Errorf("%d items of Bitwarden match in full; %s", len(items), cure)
	}
	return secret{value: string(items[0])}, nil
}

func (id bitwardenItem) isAnother(text json.RawMessage) bool {
	var item struct{ ID, Name string }
	if json.Unmarshal(text, &item) != nil {
		return true
	}
	return item.Name != "" && item.Name != string(id) && !strings.EqualFold(item.ID, string(id))
}

func (bitwardenItem) paths(o Options) paths {
	return paths{slices.Concat(bwClientID.files(), bwClientSecret.files(), bwPassword.files()), []string{o.bw().path()}}
}

// bitwarden is a login of our own, apart from any that the user has.
type bitwarden struct {
	turn         chan struct{} // bw cannot share its folder, so one runs at a time
	options      Options
	dir, session string
}

func (b *bitwarden) run(ctx context.Context, env []string, args ...string) (string, error) {
	bw := b.options.bw()
	bw.env = append(
		[]string{"BITWARDENCLI_APPDATA_DIR=" + b.dir, "BW_NOINTERACTION=true", "BW_SESSION=" + b.session},
		env...)
	text, err := bw.run(ctx, b.options, args...)
	return trim(text), err
}

// open leaves bw logged in, unlocked and up to date.
func (b *bitwarden) open(ctx context.Context, c call) (err error) {
	b.options = c.Options
	if b.dir == "" {
		if b.dir, err = os.MkdirTemp(c.scratch, "bw"); err != nil {
			return err
		}
	}
	text, err := b.run(ctx, nil, "status")
	if err != nil {
		return advise(err, "try `bw status` in a terminal")
	}
	var reply struct{ Status string }
	_ = json.Unmarshal([]byte(text), &reply) // anything else means a new login
	if reply.Status != "unlocked" && reply.Status != "locked" {
		if err := b.login(ctx); err != nil {
			return err
		}
	}
	if reply.Status != "unlocked" {
		password, err := bwPassword.read()
		if err == nil {
			b.session, err = b.run(ctx, []string{"BW_UNLOCK_PASSWORD=" + password}, "unlock", "--raw", "--passwordenv",
				"BW_UNLOCK_PASSWORD")
		}
		if err != nil {
			return advise(err, "it could not unlock, so check the master password")
		}
	}
	// bw answers from its own copy of the vault, which has to do while the server is away.
	_, _ = b.run(ctx, nil, "sync")
	return nil
}

func (b *bitwarden) login(ctx context.Context) error {
	id, err1 := bwClientID.read()
	key, err2 := bwClientSecret.read()
	err := cmp.Or(err1, err2)
	if err != nil {
		return err
	}
	if err := b.nameDevice(key); err != nil {
		return err
	}
	for _, pause := range []time.Duration{0, time.Second, 3 * time.Second} {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if _, err = b.run(ctx, []string{"BW_CLIENTID=" + id, "BW_CLIENTSECRET=" + key}, "login", "--apikey"); err == nil {
			break
		}
	}
	return advise(err, "it could not log in, so check the API key and the network")
}

// nameDevice has bw log in as the same device each time. In a new folder it would
// make one up, and Bitwarden would send the user a warning at each start of the daemon.
func (b *bitwarden) nameDevice(clientSecret string) error {
	machine, _ := os.Hostname()
	id, err := hkdf.Key(sha256.New, []byte(clientSecret), nil, "clawagent bitwarden device "+machine, 16)
	if err != nil {
		return err
	}
	path := b.dir + "/data.json"
	settings := map[string]json.RawMessage{}
	if text, err := os.ReadFile(path); err == nil {
		_ = json.Unmarshal(text, &settings)
	}
	settings["global_applicationId_appId"] = fmt.Appendf(nil, `"%x-%x-%x-%x-%x"`,
		id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	text, _ := json.Marshal(settings)
	return os.WriteFile(path, text, 0o600)
}

func (b *bitwarden) close() {
	b.turn <- struct{}{} // for good
	if b.dir != "" {
		b.options.Timeout = 3 * time.Second
		_, _ = b.run(context.Background(), nil, "logout")
		_ = os.RemoveAll(b.dir)
	}
}
