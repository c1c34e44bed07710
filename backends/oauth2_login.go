package backends

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"clawagent/backends/internal/mint"

	"golang.org/x/oauth2"
)

// A Login gets a credential its first refresh token, with a person's help.
type Login struct {
	Store     Store
	Transport http.RoundTripper
	// Device asks for a device code. Remote prefers one where the server offers it.
	Device, Remote bool
	// Show sends the person to an address. code, if not empty, is what they must enter or compare there.
	Show func(address, code string)
}

// Run signs in, and writes the refresh token to where the source will look for it.
func (l Login) Run(ctx context.Context, source Source) error {
	a, ok := source.from.(OAuth2)
	if !ok || a.Grant != RefreshToken {
		return errors.New("only a credential with `type: oauth2` and `grant: refresh_token` needs a login")
	}
	c := call{state: newState(""), Options: source.options, notify: l.Store.Notify}
	defer c.close(nil)
	c.transport = l.Transport
	if err := l.prepare(ctx, c, a); err != nil {
		return err
	}
	client, err := a.client(ctx, c)
	if err != nil {
		return err
	}
	server, err := a.discover(ctx, &client)
	if err != nil {
		return err
	}
	var token *oauth2.Token
	if l.Device || server.DeviceURL != "" && (l.Remote || server.AuthURL == "") {
		token, err = client.Device(ctx, server, l.Show)
	} else {
		token, err = client.Browser(ctx, server, a.RedirectURL, l.Show)
	}
	if err != nil {
		return err
	}
	if token.RefreshToken == "" {
		return errors.New("the server gave no refresh token; add offline_access to oauth2.scopes, " +
			"or for Google `params: {access_type: offline, prompt: consent}`")
	}
	return l.save(ctx, c, a, a.loginText(client, token.RefreshToken))
}

// prepare finds what would stop the token from being kept, before the person has signed in.
func (l Login) prepare(ctx context.Context, c call, a OAuth2) error {
	if l.Store.Place() == WithPassphrase && a.ClientSecret != nil {
		key, err := readKeyFile(l.Store.Dir, l.Store.Passphrase)
		if err != nil {
			return err
		}
		c.store.key.Store(key)
	}
	if path, ok := a.Secret.from.(file); ok {
		return path.checkWritable(c)
	}
	_, err := l.Store.List(ctx)
	return err
}

func (l Login) save(ctx context.Context, c call, a OAuth2, text string) error {
	unlock, err := lockRefresh(ctx, c.StoreDir, a.Secret)
	if err != nil {
		return err
	}
	defer unlock()
	if name, ok := a.Secret.from.(stored); ok {
		return l.Store.Set(ctx, string(name), text) // which can also make the store
	}
	return a.Secret.from.(writable).write(ctx, c, text)
}

// discover finds what the config does not say of the server, and completes the client.
func (a OAuth2) discover(ctx context.Context, client *mint.Client) (server mint.Server, err error) {
	switch {
	case a.TokenURL != "" && a.AuthURL+a.DeviceURL != "":
		server.Issuer = a.Issuer
	case a.Issuer != "":
		server, err = mint.FindServer(ctx, client.HTTP, a.Issuer)
	case a.TokenURL != "":
		server, err = mint.FindServerOf(ctx, client.HTTP, a.TokenURL)
	default:
		server, err = a.askResource(ctx, client)
	}
	if err != nil {
		return server, err
	}
	server.AuthURL = cmp.Or(a.AuthURL, server.AuthURL)
	server.DeviceURL = cmp.Or(a.DeviceURL, server.DeviceURL)
	client.TokenURL = cmp.Or(a.TokenURL, server.TokenURL)
	if err := mint.CheckURL(client.TokenURL); err != nil {
		return server, fmt.Errorf("the server's token endpoint %w", err)
	}
	if slices.Contains(server.Scopes, mint.OfflineAccess) && !slices.Contains(client.Scopes, mint.OfflineAccess) {
		client.Scopes = append(slices.Clone(client.Scopes), mint.OfflineAccess)
	}
	return server, nil
}

func (a OAuth2) askResource(ctx context.Context, client *mint.Client) (mint.Server, error) {
	if a.Resource+a.Host == "" {
		return mint.Server{}, errors.New("nothing says where to sign in; add oauth2.issuer, or oauth2.resource")
	}
	resource, err := mint.FindResource(ctx, client.HTTP, cmp.Or(a.Resource, "https://"+a.Host+"/mcp"))
	if err != nil {
		return mint.Server{}, err
	}
	client.Resource = resource.Name
	if len(client.Scopes) == 0 {
		client.Scopes = resource.Scopes
	}
	return mint.FindServer(ctx, client.HTTP, resource.Issuers[0])
}

func (a OAuth2) loginText(client mint.Client, refreshToken string) string {
	if a.TokenURL != "" && a.ClientID != "" {
		return refreshToken
	}
	l := login{
		Version:      loginVersion,
		RefreshToken: refreshToken,
		TokenURL:     client.TokenURL,
		ClientID:     client.ID,
		Resource:     client.Resource,
	}
	if a.ClientSecret == nil {
		l.ClientSecret = client.Secret
	}
	text, _ := json.Marshal(l)
	return string(text)
}
