package backends

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"clawagent/backends/internal/mint"
)

// A GitHubApp mints installation tokens, which last an hour.
type GitHubApp struct {
	AppID, InstallationID int64
	PrivateKey            Source
	APIURL                string
	Permissions           map[string]string
	Repositories          []string
}

// Source checks the app's address, and returns the source of its tokens.
func (app GitHubApp) Source(o Options) (Source, error) {
	app.APIURL = strings.TrimRight(cmp.Or(app.APIURL, "https://api.github.com"), "/")
	if mint.CheckURL(app.APIURL) != nil {
		return Source{}, errors.New("must be an https address, such as https://github.example.com/api/v3")
	}
	settings, _ := json.Marshal(app)
	return Source{key: keyOf(string(settings)+app.PrivateKey.key, o), from: app, options: o}, nil
}

func (app GitHubApp) paths(Options) paths {
	return paths{Files(app.PrivateKey), Programs(app.PrivateKey)}
}

func (app GitHubApp) fetch(ctx context.Context, c call) (secret, error) {
	key, err := app.PrivateKey.fetch(ctx, c)
	if err != nil {
		return secret{}, fmt.Errorf("private_key: %w", err)
	}
	jwt, err := mint.Sign(key.value, "", strconv.FormatInt(app.AppID, 10), nil)
	if err != nil {
		return secret{}, fmt.Errorf("private_key %w; use the whole file that GitHub gave you", err)
	}
	body, _ := json.Marshal(struct {
		Permissions  map[string]string `json:"permissions,omitempty"`
		Repositories []string          `json:"repositories,omitempty"`
	}{app.Permissions, app.Repositories})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost,
		fmt.Sprintf("%s/app/installations/%d/access_tokens", app.APIURL, app.InstallationID), bytes.NewReader(body))
	if err != nil {
		return secret{}, err
	}
	request.Close = true
	request.Header = http.Header{
		"Authorization": {
			"Bearer " + jwt,
		}, "Accept": {"application/vnd.github+json"}, "Content-Type": {"application/json"},
		"User-Agent": {"clawagent"}, "X-Github-Api-Version": {"2022-11-28"},
	}
	response, err := c.httpClient().Do(request)
	if err != nil {
		return secret{}, fmt.Errorf("cannot reach GitHub (%w); check api_url and the network", err)
	}
	defer response.Body.Close()
	var reply struct {
		Token     string    `json:"token"`
		ExpiresAt time.Time `json:"expires_at"`
	}
	if response.StatusCode != http.StatusCreated {
		return secret{}, fmt.Errorf(
			"GitHub gave no token (status %d); check %s",
			response.StatusCode,
			cmp.Or(map[int]string{
				http.StatusUnauthorized:        "app_id, private_key and this machine's clock",
				http.StatusForbidden:           "that the installation is not suspended",
				http.StatusNotFound:            "installation_id",
				http.StatusUnprocessableEntity: "that the installation has these permissions and repositories",
			}[response.StatusCode], "api_url, or try again"),
		)
	} else if json.NewDecoder(io.LimitReader(response.Body, maxDocument)).Decode(&reply) != nil || reply.ExpiresAt.IsZero() {
		return secret{}, errors.New("GitHub's answer is not a token with an expiry; check api_url")
	}
	return secret{value: reply.Token, expires: reply.ExpiresAt}, nil
}
