package setup

import (
	"clawagent/agent/config"

	"go.yaml.in/yaml/v3"
)

// receiptKeys turns on snapshots and holding, where a profile says nothing of them.
func receiptKeys(name string, has config.Profile) *yaml.Node {
	n := profile(name, nil)
	keys := n.Content[1].Content[1]
	turnOn := func(key, comment string) {
		keys.Content = append(keys.Content,
			&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key, HeadComment: comment},
			&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true"})
	}
	if has.Snapshot == nil {
		turnOn("snapshot", "Record the workspace at each launch, for `clawagent diff` and `clawagent undo`.")
	}
	if has.Hold == nil {
		turnOn("hold", "Hooks and settings that git would run outside wait for `clawagent accept`.")
	}
	return n
}
