package backends

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"clawagent/internal/userdir"
)

// A passEntry is an entry of the standard Unix password manager.
type passEntry struct {
	name  string
	whole bool
}

func (o Options) pass() helper {
	return helper{
		program: cmp.Or(o.PassBinary, "pass"),
		setting: "proxy.pass_binary",
		prefix:  "PASSWORD_STORE_",
		timeout: 10 * time.Second,
	}
}

func passDir() string {
	return cmp.Or(os.Getenv("PASSWORD_STORE_DIR"), userdir.Expand("~/.password-store"))
}

func (e passEntry) fetch(ctx context.Context, c call) (secret, error) {
	// For a folder, pass prints a listing and reports success.
	path := filepath.Join(passDir(), e.name)
	if exists(path+"/.") && !exists(path+".gpg") {
		return secret{}, errors.New("the source names a folder of the password store; name an entry in it")
	}
	pass := c.pass()
	if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "" {
		pass.timeout = c.unlockTimeout()
		defer time.AfterFunc(2*time.Second, func() { c.notify("waiting for pass; gpg may be asking for its passphrase on the desktop") }).
			Stop()
	}
	text, err := pass.run(ctx, c.Options, "--", e.name)
	if said(err, "is not in the password store", "password store is empty") {
		return secret{}, errors.New(
			"pass has no such entry (a source with no scheme means pass:); see `pass ls`, and correct the source",
		)
	} else if err != nil {
		return secret{}, advise(err, fmt.Sprintf("if the gpg key is locked, run `pass show %q >/dev/null` in a terminal to unlock it, then try again", e.name))
	}
	if !e.whole && !strings.HasPrefix(trim(text), "-----BEGIN ") {
		text, _, _ = strings.Cut(text, "\n")
	}
	return secret{value: trim(text)}, nil
}

func (passEntry) paths(o Options) paths {
	return paths{
		[]string{passDir(), cmp.Or(os.Getenv("GNUPGHOME"), userdir.Expand("~/.gnupg"))},
		[]string{o.pass().path()},
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
