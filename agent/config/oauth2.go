package config

import (
	"strings"

	"clawagent/backends"
)

// The types of credential.
const (
	githubAppType = "github-app"
	awsType       = "aws"
	oauth2Type    = "oauth2"
)

// OAuth2 says how a credential of that type gets its access tokens.
type OAuth2 struct {
	Grant        string            `yaml:"grant"`
	TokenURL     string            `yaml:"token_url"`
	ClientID     string            `yaml:"client_id"`
	ClientSecret string            `yaml:"client_secret"` // a source
	Scopes       []string          `yaml:"scopes"`
	Resource     string            `yaml:"resource"`
	Subject      string            `yaml:"subject"`
	Params       map[string]string `yaml:"params"`

	Issuer      string `yaml:"issuer"`
	AuthURL     string `yaml:"auth_url"`
	DeviceURL   string `yaml:"device_url"`
	RedirectURL string `yaml:"redirect_url"`
}

// Renews reports whether a server's 401 is a reason to get the credential a new value.
func (c Credential) Renews() bool { return c.Type == oauth2Type }

func (c Credential) oauth2(d *decoder, key string, o backends.Options) (source backends.Source) {
	settings := c.OAuth2
	if settings == nil {
		d.fail(key, "has no oauth2 block; add one, with at least a grant")
		return source
	}
	a := backends.OAuth2{
		Grant:       settings.Grant,
		Secret:      d.source(key+".source", c.Source, o),
		TokenURL:    settings.TokenURL,
		ClientID:    settings.ClientID,
		Scopes:      settings.Scopes,
		Resource:    settings.Resource,
		Subject:     settings.Subject,
		Params:      settings.Params,
		Issuer:      settings.Issuer,
		AuthURL:     settings.AuthURL,
		DeviceURL:   settings.DeviceURL,
		RedirectURL: settings.RedirectURL,
	}
	if len(c.Hosts) > 0 && !strings.Contains(c.Hosts[0], "*") {
		a.Host = c.Hosts[0]
	}
	if settings.ClientSecret != "" {
		if a.Grant == backends.ClientCredentials {
			d.fail(key+".oauth2.client_secret", "with client_credentials the source is the client's secret; keep that")
		}
		a.ClientSecret = new(d.source(key+".oauth2.client_secret", settings.ClientSecret, o))
	}
	for _, name := range []string{"grant_type", "scope", "code_challenge", "redirect_uri", "state"} {
		if _, ok := settings.Params[name]; ok {
			d.fail(key+".oauth2.params."+name, "is set by clawagent; remove it")
		}
	}
	source, err := a.Source(o)
	if err != nil {
		d.fail(key+".oauth2", "%v", err)
	}
	return source
}
