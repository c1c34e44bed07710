package backends

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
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
	u, err := url.Parse(app.APIURL)
	if err != nil || u.Host == "" || u.User != nil ||
		u.Scheme != "https" &&
			(u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()) {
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
	jwt, err := app.sign(key.value)
	if err != nil {
		return secret{}, err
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
	client := http.Client{
		Timeout:       cmp.Or(c.Timeout, 10*time.Second),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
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
	return secret{reply.Token, reply.ExpiresAt}, nil
}

// sign makes the app's JWT, dated a minute back to allow for clock drift.
func (app GitHubApp) sign(keyPEM string) (string, error) {
	var key *rsa.PrivateKey
	if block, _ := pem.Decode([]byte(keyPEM)); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		key, _ = parsed.(*rsa.PrivateKey)
		if key == nil {
			key, _ = x509.ParsePKCS1PrivateKey(block.Bytes)
		}
	}
	if key == nil {
		return "", errors.New("private_key is not an RSA key in PEM form; use the whole file that GitHub gave you")
	}
	encode := base64.RawURLEncoding.EncodeToString
	now := time.Now().Unix()
	signed := encode(
		[]byte(`{"alg":"RS256","typ":"JWT"}`),
	) + "." + encode(
		fmt.Appendf(nil, `{"iat":%d,"exp":%d,"iss":"%d"}`, now-60, now+540, app.AppID),
	)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
	return signed + "." + encode(signature), err
}
