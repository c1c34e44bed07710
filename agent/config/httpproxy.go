package config

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"

	"clawagent/agent/policy/rule"
)

// HTTPProxy configures the proxy that every session has.
type HTTPProxy struct {
	Enabled              bool              `yaml:"enabled,vital" reload:"narrows"`
	Routes               []Route           `yaml:"routes,strict,vital"`
	StripResponseHeaders []string          `yaml:"strip_response_headers" reload:"adds"`
	LogLevel             string            `yaml:"log_level" reload:"follows"`
	CA                   CA                `yaml:"ca" reload:"follows"`
	UpstreamCA           Path              `yaml:"upstream_ca" reload:"follows"`
	UpstreamProxy        ProxyURL          `yaml:"upstream_proxy" reload:"follows"`
	UpstreamBypass       []string          `yaml:"upstream_bypass" reload:"follows"`
	ConnectTo            map[string]string `yaml:"connect_to" reload:"narrows"`
	AllowPrivate         []string          `yaml:"allow_private" reload:"narrows"`
	AddressRange         string            `yaml:"address_range" reload:"fixed"`

	clawWrapProxy

	Redirects map[rule.Endpoint]rule.Endpoint // ConnectTo, parsed
	Addresses netip.Prefix                    // AddressRange, parsed

	profile string // the one whose routes decide, or ""
	later   []laterRoute
}

// CA says where the proxy's certificate authority is kept.
type CA struct {
	Path         Path   `yaml:"path"`
	CertFile     string `yaml:"cert_file"`
	KeyFile      string `yaml:"key_file"`
	ValidityDays int    `yaml:"validity_days"`
	Organization string `yaml:"organization"`
	External     bool   `yaml:"external,vital"`
}

// Files returns the paths of the certificate and the key.
func (ca CA) Files() (cert, key string) {
	return filepath.Join(string(ca.Path), ca.CertFile), filepath.Join(string(ca.Path), ca.KeyFile)
}

// A ProxyURL names another proxy. It is nil if there is none.
type ProxyURL struct{ *url.URL }

// UnmarshalText implements encoding.TextUnmarshaler. Its error leaves out the text, which may hold a password.
func (p *ProxyURL) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	u, err := url.Parse(string(text))
	if err == nil {
		var e rule.Endpoint
		usual := map[string]int{"http": 80, "https": rule.HTTPSPort}[u.Scheme]
		if e, err = rule.ParseEndpoint(u.Host, usual); err == nil && usual != 0 {
			p.URL = &url.URL{Scheme: u.Scheme, User: u.User, Host: e.String()}
			return nil
		}
	}
	return errors.New("is not a proxy's URL; write it like http://proxy.example.com:3128")
}

func (c *Config) checkHTTPProxy(d *decoder) {
	const key = "http_proxy"
	p := &c.HTTPProxy
	p.CA.check(d, key+".ca")
	d.hostPatterns(key+".allow_private", p.AllowPrivate, 0, false)
	d.hostPatterns(key+".upstream_bypass", p.UpstreamBypass, 0, true)
	p.Addresses, _ = netip.ParsePrefix(cmp.Or(p.AddressRange, "198.18.0.0/15"))
	if a := p.Addresses; a != a.Masked() || !a.Addr().Is4() || !a.Addr().IsGlobalUnicast() || a.Bits() < 8 || a.Bits() > 24 {
		d.fail(key+".address_range", "is not an IPv4 range from /8 to /24, outside loopback; write it like 198.18.0.0/15")
	}
	p.Redirects = map[rule.Endpoint]rule.Endpoint{}
	for _, name := range Names(p.ConnectTo) {
		from, err1 := rule.ParseEndpoint(name, rule.HTTPSPort)
		to, err2 := rule.ParseEndpoint(p.ConnectTo[name], from.Port)
		if err := cmp.Or(err1, err2); err != nil {
			d.fail(key+".connect_to."+name, "%v", err)
		}
		p.Redirects[from] = to
	}
	if p.UpstreamProxy.URL != nil && p.UpstreamProxy.User != nil {
		d.warn(key+".upstream_proxy",
			"holds a password, which a sandbox that can read this file sees; add the file to each profile's hide list")
	}
	if !p.Enabled { // as in claw-wrap, what is turned off is not checked
		if len(p.Routes) > 0 {
			d.warn(key+".routes", "are off, rules included; add `enabled: true` under http_proxy")
		}
		return
	}
	d.oneOf(key+".log_level", p.LogLevel, "none", "errors", "info", "debug")
	d.headerNames(key+".strip_response_headers", p.StripResponseHeaders)
	for i := range p.Routes {
		route := &p.Routes[i]
		route.check(c, d, item(key+".routes", i))
		if first := slices.IndexFunc(p.Routes[:i], func(r Route) bool { return r.shadows(route) }); first >= 0 {
			d.warn(route.Key,
				"is never used, since the first route for a host decides; merge it with %s",
				p.Routes[first].Key)
		}
	}
}

func (ca *CA) check(d *decoder, key string) {
	ca.Path = cmp.Or(ca.Path, Path(DataDir()+"/ca"))
	ca.CertFile = cmp.Or(ca.CertFile, "ca.crt")
	ca.KeyFile = cmp.Or(ca.KeyFile, "ca.key")
	ca.ValidityDays = cmp.Or(ca.ValidityDays, 365)
	ca.Organization = cmp.Or(ca.Organization, "clawagent")
	for _, name := range []string{ca.CertFile, ca.KeyFile} {
		if name != filepath.Base(name) || !filepath.IsLocal(name) {
			d.fail(key, "%q must be a file's name with no /; put its folder in path", name)
		}
	}
	if ca.CertFile == ca.KeyFile && !ca.External {
		d.fail(key, "cert_file and key_file are the same; name two files")
	}
	if ca.ValidityDays > 36500 {
		d.fail(key+".validity_days", "may be 36500 at most; lower it")
	}
}

func (c *Config) routeHosts() (hosts []string) {
	// A profile may name a route that is off, but the built-in profile has none such.
	if c.HTTPProxy.Enabled || c.Profiles != nil {
		for _, route := range c.HTTPProxy.Routes {
			if !slices.Contains(hosts, route.Host) {
				hosts = append(hosts, route.Host)
			}
		}
	}
	return hosts
}

// hostPatterns checks a list of hosts. Only where open is set may it have "*".
func (d *decoder) hostPatterns(key string, list []string, usual int, open bool) (hosts rule.Hosts) {
	for i, text := range list {
		hosts = append(hosts, d.hostPattern(item(key, i), text, usual, open))
	}
	return hosts
}

func (d *decoder) hostPattern(key, text string, usual int, open bool) rule.HostPattern {
	p, err := rule.ParseHostPattern(text, usual)
	if err != nil {
		d.fail(key, "%v", err)
	} else if p.AnyHost() && !open {
		d.fail(key, "* would be any host at all; name the hosts")
	}
	return p
}
