package backends

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"clawagent/backends/internal/mint"

	"golang.org/x/oauth2"
)

// The grants of an OAuth2.
const (
	ClientCredentials = "client_credentials"
	RefreshToken      = "refresh_token"
	JWTBearer         = "jwt_bearer"
)

// assumedLife is that of a token whose server gives none. If it is less, a 401 says so.
const assumedLife = time.Hour

// An OAuth2 mints access tokens.
type OAuth2 struct {
	Grant string
	// Secret holds, by grant, the client's secret, the refresh token or the service account's key.
	Secret Source
	// ClientSecret is for the other two grants, and nil for a public client.
	ClientSecret *Source

	TokenURL, ClientID, Resource, Subject string
	Scopes                                []string
	Params                                map[string]string

	// These are for Login. Host is the API's, which is asked where to sign in if nothing else says.
	Issuer, AuthURL, DeviceURL, RedirectURL, Host string
}

// Source checks the settings, and returns the source of the access tokens.
func (a OAuth2) Source(o Options) (Source, error) {
	if err := a.check(); err != nil {
		return Source{}, err
	}
	keyed := a
	keyed.Host = "" // a change to the credential's hosts gives no other token
	settings, _ := json.Marshal(keyed)
	place := string(settings) + a.Secret.key
	if a.ClientSecret != nil {
		place += a.ClientSecret.key
	}
	return Source{key: keyOf(place, o), from: a, options: o}, nil
}

func (a OAuth2) check() error {
	for _, address := range []struct{ key, url string }{
		{"token_url", a.TokenURL}, {"auth_url", a.AuthURL}, {"device_url", a.DeviceURL}, {"issuer", a.Issuer},
	} {
		if err := mint.CheckURL(address.url); err != nil && address.url != "" {
			return fmt.Errorf("%s %w", address.key, err)
		}
	}
	if err := mint.CheckRedirect(a.RedirectURL); err != nil && a.RedirectURL != "" {
		return fmt.Errorf("redirect_url %w", err)
	}
	switch a.Grant {
	case ClientCredentials:
		if a.TokenURL == "" || a.ClientID == "" {
			return errors.New("client_credentials needs token_url and client_id; add what is missing")
		}
	case RefreshToken:
		if _, ok := a.Secret.from.(writable); !ok || a.Secret.jq != "" {
			return errors.New("a server may replace a refresh token at any use, so it must be written back; " +
				"make the source store:NAME or file:PATH, with no jq program")
		}
	case JWTBearer:
	default:
		return errors.New("grant must be client_credentials, refresh_token or jwt_bearer")
	}
	return nil
}

func (a OAuth2) paths(Options) paths {
	p := paths{Files(a.Secret), Programs(a.Secret)}
	if a.ClientSecret != nil {
		p.files = append(p.files, Files(*a.ClientSecret)...)
		p.programs = append(p.programs, Programs(*a.ClientSecret)...)
	}
	return p
}

func (a OAuth2) client(ctx context.Context, c call) (mint.Client, error) {
	client := mint.Client{
		HTTP:     c.httpClient(),
		TokenURL: a.TokenURL,
		ID:       a.ClientID,
		Scopes:   a.Scopes,
		Resource: a.Resource,
		Params:   a.Params,
	}
	if a.ClientSecret == nil {
		return client, nil
	}
	got, err := a.ClientSecret.fetch(ctx, c)
	if err != nil {
		return client, fmt.Errorf("client_secret: %w", err)
	}
	client.Secret = trim(got.value)
	return client, nil
}

func (a OAuth2) fetch(ctx context.Context, c call) (secret, error) {
	client, err := a.client(ctx, c)
	if err != nil {
		return secret{}, err
	}
	if a.Grant == RefreshToken {
		return a.refresh(ctx, c, client)
	}
	got, err := a.Secret.fetch(ctx, c)
	if err != nil {
		return secret{}, err
	}
	var token *oauth2.Token
	if a.Grant == ClientCredentials {
		client.Secret = trim(got.value)
		token, err = client.ClientCredentials(ctx)
	} else {
		token, err = client.JWTBearer(ctx, mint.ReadServiceAccount(trim(got.value)), a.Subject)
	}
	if _, refused := errors.AsType[*mint.Refusal](err); refused {
		return secret{}, fmt.Errorf("%w; check the source, client_id, scopes and this machine's clock", err)
	}
	if err != nil {
		return secret{}, err
	}
	return accessToken(token, client), nil
}

func accessToken(token *oauth2.Token, client mint.Client) secret {
	expires := cmp.Or(token.Expiry, time.Now().Add(assumedLife))
	parts := slices.DeleteFunc([]string{client.Secret, token.RefreshToken}, func(part string) bool { return part == "" })
	return secret{value: strings.TrimSpace(token.AccessToken), expires: expires.Round(0), parts: parts}
}

// httpClient follows no redirect, which would take a secret to an address that the config does not name.
func (c call) httpClient() *http.Client {
	return &http.Client{
		Transport:     c.transport,
		Timeout:       cmp.Or(c.Timeout, 10*time.Second),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
