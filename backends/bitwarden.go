package backends

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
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
	item, err := b.run(ctx, nil, "get", "item", string(id))
	return secret{value: item}, advise(err, "check that exactly one item has that id or name")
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

func (b *bitwarden) close() {
	b.turn <- struct{}{} // for good
	if b.dir != "" {
		b.options.Timeout = 3 * time.Second
		_, _ = b.run(context.Background(), nil, "logout")
		_ = os.RemoveAll(b.dir)
	}
}
