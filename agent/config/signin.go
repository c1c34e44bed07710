package config

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"clawagent/agent/policy/rule"
)

// SignIn is the part of a route that says how the proxy and the server know each other.
type SignIn struct {
	CA           Path   `yaml:"ca" reload:"follows"`
	ServerName   string `yaml:"server_name" reload:"follows"`
	ClientCert   string `yaml:"client_cert" reload:"narrows"`
	AllowMinting bool   `yaml:"allow_minting" reload:"narrows"`

	Impersonate *Impersonation `yaml:"impersonate" reload:"fixed"`
}

// An Impersonation is whom a Kubernetes server is to take each request for. Its keys are a kubeconfig's.
type Impersonation struct {
	User   string              `yaml:"as"`
	UID    string              `yaml:"as-uid"`
	Groups []string            `yaml:"as-groups"`
	Extra  map[string][]string `yaml:"as-user-extra"`
}

// Header returns the headers that ask for it.
func (i *Impersonation) Header() http.Header {
	h := http.Header{"Impersonate-User": {i.User}, "Impersonate-Group": i.Groups}
	if i.UID != "" {
		h.Set("Impersonate-Uid", i.UID)
	}
	for key, values := range i.Extra {
		h["Impersonate-Extra-"+strings.ReplaceAll(url.QueryEscape(key), "+", "%20")] = values
	}
	return h
}

// OCIRules is a route's oci block.
type OCIRules struct {
	Rules
	Realm string `yaml:"realm"`
}

// checkSignIn comes after the route's inject has been read.
func (r *Route) checkSignIn(c *Config, d *decoder) {
	if r.Impersonate != nil && r.Impersonate.User == "" {
		d.fail(r.Key+".impersonate", "names no user; add `as: NAME`")
	}
	if r.ClientCert != "" {
		c.referCredential(d, r.Key+".client_cert", r.ClientCert)
		if slices.Contains(r.Credentials, r.ClientCert) {
			d.fail(r.Key+".inject.value", "would send the private key of client_cert; name another credential")
		}
		r.Credentials = append(r.Credentials, r.ClientCert)
		slices.Sort(r.Credentials)
	}
	for _, name := range r.Credentials {
		if c.Credentials[name].Type == awsType {
			d.fail(r.Key, "%s only signs, and is never sent; give a profile its placeholder with "+
				"`env: {AWS_ACCESS_KEY_ID: %[1]s, AWS_SECRET_ACCESS_KEY: %[1]s}`", name)
		}
	}
	if r.OCI != nil && r.OCI.Realm != "" {
		realm, err := url.Parse(r.OCI.Realm)
		if err != nil || realm.Scheme != "https" || realm.Host == "" || realm.User != nil {
			d.fail(r.Key+".oci.realm", "must be an https address, such as https://auth.example.com/token")
		}
	}
}

var awsGrammar = rule.Grammar{
	Example: "ec2 Describe*",
	Check: func(_, object string) error {
		if strings.ContainsAny(object, " ,/:") {
			return errors.New("a rule names one action, or for a service such as s3 one method")
		}
		return nil
	},
}

var ociGrammar = rule.Grammar{
	Verbs:   []string{"pull", "push", "delete"},
	Example: "push team/**",
	Check: func(_, object string) error {
		if strings.ContainsAny(object, " :@") {
			return errors.New("a rule names a repository, with no host, tag or digest")
		}
		return nil
	},
}
