package mint

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"
)

// OfflineAccess is the scope without which OpenID servers give no refresh token.
const OfflineAccess = "offline_access"

// A Show sends a person to an address. code, if not empty, is what they must enter or compare there.
type Show func(address, code string)

// CheckRedirect refuses an address that Browser cannot listen at.
func CheckRedirect(address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" || !isLoopback(u) {
		return errors.New("must be an http address on this machine, such as http://127.0.0.1:8976/callback")
	}
	return nil
}

// Browser signs in with a code and PKCE. If the client has no ID, it registers first.
func (c *Client) Browser(ctx context.Context, server Server, redirectURL string, show Show) (*oauth2.Token, error) {
	if err := CheckURL(server.AuthURL); err != nil {
		return nil, fmt.Errorf("the page to sign in at %w; add oauth2.auth_url, or try --device", err)
	}
	redirect, _ := url.Parse(cmp.Or(redirectURL, "http://127.0.0.1/callback"))
	listener, err := net.Listen("tcp", net.JoinHostPort(redirect.Hostname(), redirect.Port()))
	if err != nil {
		return nil, fmt.Errorf("%w; free that port, or change oauth2.redirect_url", err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	redirect.Host = net.JoinHostPort(redirect.Hostname(), port)
	if c.ID == "" {
		if err := c.register(ctx, server, "authorization_code", redirect.String()); err != nil {
			return nil, err
		}
	}
	flow := c.flow(server)
	flow.RedirectURL = redirect.String()
	state := rand.Text()
	verifier := oauth2.GenerateVerifier()
	show(flow.AuthCodeURL(state, append(c.options(), oauth2.S256ChallengeOption(verifier))...), "")

	answer, err := awaitRedirect(ctx, listener, state)
	if err != nil {
		return nil, err
	}
	if server.Issuer != "" && (server.NamesItself || answer.Has("iss")) && answer.Get("iss") != server.Issuer {
		return nil, fmt.Errorf("the answer came from another server than %s, so it was not used", server.Issuer)
	}
	if !answer.Has("code") {
		return nil, fmt.Errorf("the sign-in was refused (%s); try again", errorCode.FindString(answer.Get("error")))
	}
	return c.grant(ctx, url.Values{
		"grant_type":    {"authorization_code"},
		"code":          {answer.Get("code")},
		"code_verifier": {verifier},
		"redirect_uri":  {flow.RedirectURL},
	}, nil)
}

// awaitRedirect returns the query that the browser comes back with. Other users and web pages can call too.
func awaitRedirect(ctx context.Context, listener net.Listener, state string) (url.Values, error) {
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("state")), []byte(state)) != 1 {
			http.Error(w, "This is not the sign-in that clawagent is waiting for.", http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, "You can close this page, and go back to the terminal.\n")
		select {
		case answers <- r.URL.Query():
		default:
		}
	})
	go func() { _ = server.Serve(listener) }()
	defer func() {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(ctx)
	}()
	select {
	case answer := <-answers:
		return answer, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Device signs in by RFC 8628, on any device with a browser. If the client has no ID, it registers first.
func (c *Client) Device(ctx context.Context, server Server, show Show) (*oauth2.Token, error) {
	if CheckURL(server.DeviceURL) != nil {
		return nil, errors.New("the server offers no device code over https; add oauth2.device_url, or use the browser")
	}
	if c.ID == "" {
		if err := c.register(ctx, server, "urn:ietf:params:oauth:grant-type:device_code", ""); err != nil {
			return nil, err
		}
	}
	ctx = c.forLibrary(ctx)
	flow := c.flow(server)
	options := c.options()
	if c.Secret != "" {
		options = append(options, oauth2.SetAuthURLParam("client_secret", c.Secret))
	}
	code, err := flow.DeviceAuth(ctx, options...)
	if err != nil {
		return nil, explain(err)
	}
	show(cmp.Or(code.VerificationURIComplete, code.VerificationURI), code.UserCode)
	token, err := flow.DeviceAccessToken(ctx, code, c.resourceOption()...)
	return token, explain(err)
}

func (c *Client) flow(server Server) *oauth2.Config {
	return &oauth2.Config{ClientID: c.ID, ClientSecret: c.Secret, Scopes: c.Scopes, Endpoint: oauth2.Endpoint{
		AuthURL:       server.AuthURL,
		DeviceAuthURL: server.DeviceURL,
		TokenURL:      c.TokenURL,
		AuthStyle:     oauth2.AuthStyleInParams,
	}}
}

func (c *Client) resourceOption() []oauth2.AuthCodeOption {
	if c.Resource == "" {
		return nil
	}
	return []oauth2.AuthCodeOption{oauth2.SetAuthURLParam("resource", c.Resource)}
}

func (c *Client) options() []oauth2.AuthCodeOption {
	options := c.resourceOption()
	if slices.Contains(c.Scopes, OfflineAccess) {
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent")) // or the scope is ignored
	}
	for name, value := range c.Params {
		options = append(options, oauth2.SetAuthURLParam(name, value))
	}
	return options
}
