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

	"clawagent/agent"
	"clawagent/agent/config"
	"clawagent/agent/printable"
	"clawagent/backends"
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
		err = agent.Login(ctx, conf, c.Credential, backends.Login{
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
