package config

import (
	"errors"
	"time"

	"clawagent/backends"
)

// A Credential is a named secret.
type Credential struct {
	Source    string    `yaml:"source" reload:"follows"`
	Multiline bool      `yaml:"multiline" reload:"follows"`
	Timeout   Duration  `yaml:"timeout" reload:"follows"`
	CacheTTL  *Duration `yaml:"cache_ttl" reload:"follows"`
	KeepEnv   []string  `yaml:"keep_env" reload:"follows"`
	Binding
	Placeholder string `yaml:"placeholder" reload:"fixed"`

	Type           string            `yaml:"type" reload:"follows"`
	AppID          int64             `yaml:"app_id" reload:"follows"`
	InstallationID int64             `yaml:"installation_id" reload:"follows"`
	PrivateKey     string            `yaml:"private_key" reload:"follows"`
	APIURL         string            `yaml:"api_url" reload:"follows"`
	Permissions    map[string]string `yaml:"permissions,vital" reload:"follows"`
	Repositories   []string          `yaml:"repositories,vital" reload:"follows"`
	KeyID          string            `yaml:"key_id" reload:"follows"`
	OAuth2         *OAuth2           `yaml:"oauth2,strict" reload:"follows"`

	Backend backends.Source
}

func (c *Config) checkCredentials(d *decoder) {
	shared := c.Proxy.backendOptions(d)
	for _, name := range Names(c.Credentials) {
		key := "credentials." + name
		credential := c.Credentials[name]
		o := shared
		o.Multiline = credential.Multiline
		o.KeepEnv = credential.KeepEnv
		o.Timeout = time.Duration(credential.Timeout)
		o.CacheTTL = (*time.Duration)(credential.CacheTTL)
		d.oneOf(key+".type", credential.Type, githubAppType, awsType, oauth2Type)
		if credential.OAuth2 != nil && credential.Type != oauth2Type {
			d.fail(key+".oauth2", "is only for `type: oauth2`; add that, or the source itself would be sent")
		}
		if credential.KeyID != "" && credential.Type != awsType {
			d.fail(key+".key_id", "is only for `type: aws`; add that, or remove this key")
		}
		switch {
		case credential.Type == githubAppType && credential.Source != "":
			d.fail(key, "has both a source and a type; keep one")
		case credential.Type == githubAppType:
			credential.Backend = credential.githubApp(d, key, o)
		case credential.Source == "":
			d.fail(key, "has no source; add one, such as `source: store:%s`", name)
		case credential.Type == oauth2Type:
			credential.Backend = credential.oauth2(d, key, o)
		case credential.Type == awsType:
			credential.Backend = credential.awsKeys(d, key, o)
		default:
			credential.Backend = d.source(key+".source", credential.Source, o)
		}
		c.Credentials[name] = credential
	}
}

func (d *decoder) source(key, spec string, o backends.Options) backends.Source {
	source, err := backends.Parse(spec, o)
	if errors.Is(err, backends.ErrKeychain) {
		d.warn(key, "%v", err)
	} else if err != nil {
		d.fail(key, "%v", err)
	}
	return source
}

func (c Credential) awsKeys(d *decoder, key string, o backends.Options) backends.Source {
	source := d.source(key+".source", c.Source, o)
	if c.KeyID != "" {
		source = backends.AWSKeyPair(d.source(key+".key_id", c.KeyID, o), source)
	}
	return backends.AWSKeys(source)
}

func (c Credential) githubApp(d *decoder, key string, o backends.Options) (source backends.Source) {
	app := backends.GitHubApp{
		AppID:          c.AppID,
		InstallationID: c.InstallationID,
		APIURL:         c.APIURL,
		Permissions:    c.Permissions,
		Repositories:   c.Repositories,
	}
	if c.AppID == 0 || c.InstallationID == 0 || c.PrivateKey == "" {
		d.fail(key, "a github-app needs app_id, installation_id and private_key; add what is missing")
		return source
	}
	app.PrivateKey = d.source(key+".private_key", c.PrivateKey, o)
	source, err := app.Source(o)
	if err != nil {
		d.fail(key+".api_url", "%v", err)
	}
	return source
}

// Sources returns each credential's source.
func (c *Config) Sources() map[string]backends.Source {
	sources := map[string]backends.Source{}
	for name, credential := range c.Credentials {
		sources[name] = credential.Backend
	}
	return sources
}

func (c *Config) referCredential(d *decoder, key string, names ...string) {
	for _, name := range names {
		if _, ok := c.Credentials[name]; !ok {
			d.refer(key, name, "credentials", Names(c.Credentials))
		}
		c.keepFromSessions(d, key, name)
	}
}
