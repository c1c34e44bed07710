package setup

import (
	"clawagent/agent/config"
	"clawagent/proto"

	"go.yaml.in/yaml/v3"
)

// privateHome gives a profile the private view, and what a day's work needs in it.
func privateHome(name string, has config.Profile) *yaml.Node {
	lists := map[string][]string{}
	if has.Inherit == nil {
		lists["inherit"] = config.Inheritable()
	}
	n := profile(name, lists)
	keys := n.Content[1].Content[1]
	home := []*yaml.Node{
		{
			Kind: yaml.ScalarNode, Tag: "!!str", Value: "home",
			HeadComment: "The agent has a home folder of its own, and sees of yours only what is listed.",
		},
		{Kind: yaml.ScalarNode, Tag: "!!str", Value: proto.HomePrivate},
	}
	keys.Content = append(home, keys.Content...)
	return n
}
