package config

import (
	"encoding/base64"
	"net/textproto"
	"slices"
	"strings"

	"clawagent/agent/policy/rule"

	"golang.org/x/net/http/httpguts"
)

// A Route is a host whose requests the proxy opens.
type Route struct {
	Host        string     `yaml:"host" reload:"narrows"`
	Profiles    []string   `yaml:"profiles" reload:"narrows"`
	Inject      *Injection `yaml:"inject" reload:"narrows"`
	Allow       []string   `yaml:"allow" reload:"judged"`
	Deny        []string   `yaml:"deny" reload:"judged"`
	Ask         []string   `yaml:"ask" reload:"judged"`
	Otherwise   *Effect    `yaml:"otherwise" reload:"judged"`
	WhenTainted Effect     `yaml:"when_tainted" reload:"judged"`

	Git        *GitRules     `yaml:"git" reload:"judged"`
	GraphQL    *GraphQLRules `yaml:"graphql" reload:"judged"`
	MCP        *MCPRules     `yaml:"mcp" reload:"judged"`
	Kubernetes *Rules        `yaml:"kubernetes" reload:"judged"`
	AWS        *Rules        `yaml:"aws" reload:"judged"`
	OCI        *OCIRules     `yaml:"oci" reload:"judged"`

	SignIn

	Key         string   // such as http_proxy.routes.0
	Credentials []string // all that Inject and ClientCert use

	pattern          rule.HostPattern
	allow, deny, ask []rule.PathRule
	blocks           []Block
}

// An Injection is a header that a route sets on each request.
type Injection struct {
	Header string   `yaml:"header"`
	Value  Template `yaml:"value"`
}

// Fill returns the header's value. Base64 has no colon, so `Basic user:password` can only be meant for encoding.
func (in *Injection) Fill(values map[string]string) string {
	value := in.Value.Fill(values)
	if scheme, pair, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Basic") && strings.Contains(pair, ":") {
		return scheme + " " + base64.StdEncoding.EncodeToString([]byte(pair))
	}
	return value
}

func (r *Route) check(c *Config, d *decoder, key string) {
	r.Key = key
	if r.Host == "" {
		d.fail(key, "has no host; add one")
		return
	}
	r.pattern = d.hostPattern(key+".host", r.Host, HTTPSPort, false)
	r.allow = d.pathRules(key+".allow", r.Allow)
	r.deny = d.pathRules(key+".deny", r.Deny)
	r.ask = d.pathRules(key+".ask", r.Ask)
	r.checkBlocks(d)
	r.checkInject(c, d)
	r.checkSignIn(c, d)
}

func (r *Route) checkInject(c *Config, d *decoder) {
	key := r.Key
	in := r.Inject
	if in == nil {
		return
	}
	in.Header = d.headerName(key+".inject.header", in.Header)
	if in.Value == "" || !httpguts.ValidHeaderFieldValue(string(in.Value)) {
		d.fail(key+".inject.value", "must be one line of text; write it like 'Bearer {{name}}'")
	}
	r.Credentials = slices.Compact(slices.Sorted(slices.Values(in.Value.Names())))
	c.referCredential(d, key+".inject.value", r.Credentials...)
}

func (d *decoder) pathRules(key string, texts []string) (rules []rule.PathRule) {
	for i, text := range texts {
		p, err := rule.ParsePathRule(text)
		if err != nil {
			d.fail(item(key, i), "%v", err)
		} else if strings.Contains(text, "?") {
			d.warn(item(key, i), "rules see the path without its query, and ? is no wildcard; remove that part")
		}
		rules = append(rules, p)
	}
	return rules
}

func (d *decoder) headerName(key, name string) string {
	if !httpguts.ValidHeaderFieldName(name) {
		d.fail(key, "%q is not a header's name; write it like Authorization", name)
	}
	return textproto.CanonicalMIMEHeaderKey(name)
}

func (d *decoder) headerNames(key string, names []string) {
	for i, name := range names {
		names[i] = d.headerName(item(key, i), name)
	}
}
