package setup

import (
	"fmt"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"

	"go.yaml.in/yaml/v3"
)

// registries are where the usual package managers download from.
var registries = []string{
	"registry.npmjs.org", "registry.yarnpkg.com",
	"pypi.org", "files.pythonhosted.org",
	"proxy.golang.org", "sum.golang.org",
	"index.crates.io", "static.crates.io",
	"rubygems.org", "index.rubygems.org",
	"repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "services.gradle.org",
	"api.nuget.org", "repo.packagist.org",
}

// listedHosts gives a profile the registries in place of any host, and says what happens to the rest.
func listedHosts(name, unlisted string, has config.Profile) *yaml.Node {
	lacks := slices.DeleteFunc(slices.Clone(registries), func(host string) bool {
		return slices.Contains(has.Egress, host)
	})
	n := profile(name, map[string][]string{"egress": lacks})
	keys := n.Content[1].Content[1]
	if key, list := lookUp(keys, "egress"); key != nil {
		key.HeadComment = "Hosts that the agent reaches with no credential."
		list.Style = 0
	}
	keys.Content = append(keys.Content,
		&yaml.Node{
			Kind: yaml.ScalarNode, Tag: "!!str", Value: "unlisted_hosts",
			HeadComment: "For any other host: ask holds the connection while you decide, and deny refuses it.",
		},
		&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: unlisted})
	return n
}

func withoutAny(hosts []string) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return host == "*" })
}

// closeEgress takes '*' out of a profile's egress, where it would leave no host unlisted. It returns what is left.
func (p *plan) closeEgress(o Options) (config.Profile, error) {
	has := p.from.Profiles[o.Profile]
	switch {
	case o.Egress != rule.Ask.String() && o.Egress != rule.Deny.String():
		return has, fmt.Errorf("--egress %q is not known; write ask or deny", o.Egress)
	case has.UnlistedHosts != "" && has.UnlistedHosts != o.Egress:
		return has, fmt.Errorf("the profile %s has unlisted_hosts: %s; change that line", o.Profile, has.UnlistedHosts)
	case p.profiles() == nil || !slices.Contains(has.Egress, "*"):
		has.Egress = withoutAny(has.Egress)
		return has, nil
	}
	p.replaceAny(o.Profile)
	after, err := config.Parse(p.path, []byte(p.text))
	if err != nil || slices.Contains(after.Profiles[o.Profile].Egress, "*") {
		const format = "the profile %s has '*' in its egress by an anchor or extends; remove that, and run this again"
		return has, fmt.Errorf(format, o.Profile)
	}
	return after.Profiles[o.Profile], nil
}

// replaceAny writes a registry over a profile's own '*', which keeps the list's layout whatever it is.
func (p *plan) replaceAny(name string) {
	root, _ := parse(p.text)
	list := root
	for _, key := range []string{"profiles", name, "egress"} {
		if _, list = lookUp(list, key); list == nil {
			return
		}
	}
	lines := strings.SplitAfter(p.text, "\n")
	for _, item := range list.Content {
		if item.Value != "*" || shared(root, item) || item.Line > len(lines) {
			continue
		}
		line := []rune(lines[item.Line-1])
		start := item.Column - 1
		if end := start + len(`'*'`); end <= len(line) && line[start+1] == '*' {
			lines[item.Line-1] = string(line[:start]) + registries[0] + string(line[end:])
			p.text = strings.Join(lines, "")
		}
		return
	}
}
