package config

import (
	"slices"
	"strings"

	"clawagent/agent/policy/rule"
)

// Binding is the part of a credential that says where it may be sent.
type Binding struct {
	Hosts    []string `yaml:"hosts,vital" reload:"narrows"`
	Headers  []string `yaml:"headers,vital" reload:"narrows"`
	In       []string `yaml:"in" reload:"narrows"`
	Services []string `yaml:"services" reload:"narrows"`

	patterns rule.Hosts
	places   []rule.Slot // other than headers
}

// authHeaders are where a placeholder is swapped, unless its credential lists others.
// Any other header might be stored or shown by the server.
var authHeaders = []string{
	"Authorization", "X-Api-Key", "Api-Key", "Apikey", "X-Api-Token", "X-Auth-Token", "X-Auth-Key", "X-Access-Token",
	"X-Goog-Api-Key", "X-Subscription-Token", "Ocp-Apim-Subscription-Key", "Private-Token", "X-Vault-Token",
}

// Bindings are one credential's, under several configs. All of them must agree,
// so that a reload cannot widen a session.
type Bindings []Binding

// Bound returns a credential's bindings, which are none if no config gives it hosts.
func Bound(credential string, configs ...*Config) (all Bindings) {
	for _, c := range configs {
		if b := c.Credentials[credential].Binding; len(b.Hosts) > 0 {
			all = append(all, b)
		}
	}
	return all
}

// Covers reports whether the credential is bound, and to this endpoint.
func (all Bindings) Covers(e rule.Endpoint) bool {
	return len(all) > 0 && !slices.ContainsFunc(all, func(b Binding) bool {
		return !b.patterns.Match(e)
	})
}

// Swap reports whether the credential may be put in a header, given by its canonical name.
func (all Bindings) Swap(header string) bool {
	return !slices.ContainsFunc(all, func(b Binding) bool { return !slices.Contains(b.Headers, header) })
}

func (c *Config) checkPlaceholders(d *decoder) {
	for _, name := range Names(c.Credentials) {
		credential := c.Credentials[name]
		credential.checkBinding(d, "credentials."+name)
		credential.checkPlaces(d, "credentials."+name)
		c.Credentials[name] = credential
	}
	for i := range c.HTTPProxy.Routes {
		c.checkBound(d, &c.HTTPProxy.Routes[i])
	}
	for _, name := range Names(c.Profiles) {
		key, p := "profiles."+name, c.Profiles[name]
		d.hostPatterns(key+".egress", p.Egress, 0, true)
		for _, variable := range Names(p.Env) {
			key := key + ".env." + variable
			name := p.Env[variable]
			if !variableSyntax.MatchString(variable) || loaderVariable.MatchString(variable) {
				d.fail(key, "cannot hold a placeholder; name a variable such as ANTHROPIC_API_KEY")
			}
			if credential, ok := c.Credentials[name]; !ok {
				c.referCredential(d, key, name)
			} else if len(credential.Hosts) == 0 {
				d.fail(key, "the agent gets only a placeholder, which must be bound to hosts; add `hosts: [api.example.com]` to credentials.%s", name)
			}
		}
	}
}

func (b *Binding) checkBinding(d *decoder, key string) {
	b.patterns = d.hostPatterns(key+".hosts", b.Hosts, rule.HTTPSPort, false)
	d.headerNames(key+".headers", b.Headers)
	if len(b.Hosts) == 0 && (d.has(key+".hosts") || len(b.Headers) > 0) {
		d.fail(key+".hosts",
			"is empty, so tools would hold the real secret; list the hosts, or remove hosts and headers")
	}
	for i, header := range b.Headers {
		if header == "Host" || strings.HasPrefix(header, "Proxy-") {
			d.fail(item(key+".headers", i), "%s is never passed on; name the header that the server reads", header)
		}
	}
	if len(b.Headers) == 0 {
		b.Headers = authHeaders
	}
}
