package backends

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"clawagent/backends/internal/mint"
)

const loginVersion = 1

// A login is what the source of a refresh token holds. That is the token alone where the config
// says the rest, and else this in JSON. Google's files of user credentials have the same names.
type login struct {
	Version      int    `json:"version,omitempty"`
	RefreshToken string `json:"refresh_token"`
	TokenURL     string `json:"token_uri,omitempty"`
	ClientID     string `json:"client_id,omitempty"`
	ClientSecret string `json:"client_secret,omitempty"`
	Resource     string `json:"resource,omitempty"`
}

func readLogin(text string) (login, error) {
	if !strings.HasPrefix(text, "{") {
		return login{RefreshToken: text}, nil
	}
	var l login
	if json.Unmarshal([]byte(text), &l) != nil || l.RefreshToken == "" || l.Version > loginVersion {
		return l, errors.New("the source holds JSON, but no refresh_token in a form that this clawagent knows")
	}
	return l, nil
}

// withToken returns a source's text with another refresh token, and all else kept.
func withToken(text, token string) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &fields) != nil {
		return token
	}
	fields["refresh_token"], _ = json.Marshal(token)
	changed, _ := json.Marshal(fields)
	return string(changed)
}

// rotations is what must outlast a lock and a reload, since a refresh token that is lost cannot be had again.
type rotations struct {
	underWay sync.RWMutex // held for reading by each, so that Close can wait for all
	unsaved  sync.Map     // by the text that a source still holds, the text that could not be written to it
}

// refresh uses the refresh token, and stores its successor before the access token goes anywhere.
func (a OAuth2) refresh(ctx context.Context, c call, client mint.Client) (secret, error) {
	unlock, err := lockRefresh(ctx, c.StoreDir, a.Secret)
	if err != nil {
		return secret{}, err
	}
	defer unlock()
	again := fmt.Sprintf("run `clawagent login %s`", c.name)
	got, err := a.Secret.fetch(ctx, c)
	if err != nil {
		return secret{}, fmt.Errorf("%w; or %s", err, again)
	}
	stored := trim(got.value)
	text := stored
	if unsaved, ok := c.rotations.unsaved.Load(stored); ok {
		text = unsaved.(string)
	}
	l, err := readLogin(text)
	if err == nil {
		err = l.fillIn(&client)
	}
	if err != nil {
		return secret{}, fmt.Errorf("%w; %s", err, again)
	}
	place := a.Secret.from.(writable)
	if err := place.checkWritable(c); err != nil {
		return secret{}, fmt.Errorf("the refresh token was not used, since its successor could not be kept: %w", err)
	}

	c.rotations.underWay.RLock()
	defer c.rotations.underWay.RUnlock()
	if ctx.Err() != nil {
		return secret{}, context.Cause(ctx)
	}
	// From here on the server may have spent the token, so nothing but a timeout stops the work.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*client.HTTP.Timeout+time.Minute)
	defer cancel()
	token, err := client.Refresh(ctx, l.RefreshToken)
	if _, refused := errors.AsType[*mint.Refusal](err); refused {
		return secret{}, fmt.Errorf("%w; %s", err, again)
	}
	if err != nil {
		return secret{}, err
	}
	if token.RefreshToken != l.RefreshToken {
		text = withToken(text, token.RefreshToken)
	}
	if text != stored {
		if err := place.write(ctx, c, text); err != nil {
			c.rotations.unsaved.Store(stored, text)
			return secret{}, fmt.Errorf("the new refresh token is only in memory (%w); mend that, and try again", err)
		}
		c.rotations.unsaved.Delete(stored)
	}
	return accessToken(token, client), nil
}

// fillIn adds what the config leaves to the login. A token goes only to the server that issued it.
func (l login) fillIn(client *mint.Client) error {
	client.TokenURL = cmp.Or(client.TokenURL, l.TokenURL)
	client.ID = cmp.Or(client.ID, l.ClientID)
	client.Secret = cmp.Or(client.Secret, l.ClientSecret)
	client.Resource = cmp.Or(l.Resource, client.Resource)
	if l.TokenURL != "" && l.TokenURL != client.TokenURL {
		return errors.New("the refresh token is from another server than token_url")
	}
	if mint.CheckURL(client.TokenURL) != nil {
		return errors.New("there is no https token_url to use the refresh token at")
	}
	return nil
}
