package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/door/egress"
	"clawagent/backends"
	"clawagent/internal/printable"
)

const loginTimeout = 15 * time.Minute

type loginCmd struct {
	Credential string `arg:"" help:"A credential with type: oauth2 and grant: refresh_token."`
	Device     bool   `help:"Sign in on another device, with a code."`
}

func (c loginCmd) Run(g *globals) error {
	return withStore(func(ctx context.Context, store backends.Store) error {
		conf, err := config.Load(g.Config)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, errors.New("nobody signed in; run this again"))
		defer cancel()
		store.Passphrase = sync.OnceValues(store.Passphrase)
		err = logIn(ctx, conf, c.Credential, backends.Login{
			Store:  store,
			Device: c.Device,
			Remote: os.Getenv("SSH_CONNECTION") != "",
			Show:   showSignIn,
		})
		if err == nil {
			changed("signed in; stored the refresh token of " + c.Credential)
		}
		return err
	})
}

func showSignIn(address, code string) {
	fmt.Printf("Sign in at:\n\n  %s\n\n", printable.Text(address))
	if code != "" {
		fmt.Printf("The code is %s\n", printable.Text(code))
		return
	}
	// Without a desktop, xdg-open would start a text browser.
	if os.Getenv("BROWSER")+os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "" {
		program, _, _ := strings.Cut(os.Getenv("BROWSER"), ":")
		browser := exec.Command(cmp.Or(program, "xdg-open"), address)
		go func() { _ = browser.Run() }()
	}
}

// logIn gets a credential its first refresh token. Its requests take the config's way out.
func logIn(ctx context.Context, c *config.Config, name string, login backends.Login) error {
	credential, ok := c.Credentials[name]
	if !ok {
		return fmt.Errorf("the config has no credential %q; add it, or name one of: %s",
			name, strings.Join(config.Names(c.Credentials), ", "))
	}
	login.Transport = egress.Own(func() *config.Config { return c })
	return login.Run(ctx, credential.Backend)
}
