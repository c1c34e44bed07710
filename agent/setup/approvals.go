package setup

import "go.yaml.in/yaml/v3"

// askOnTerminal makes claw-run's terminal a place to answer, unless the config says either way.
func (p *plan) askOnTerminal() *yaml.Node {
	root, _ := parse(p.text)
	if _, approvals := lookUp(root, "approvals"); approvals != nil {
		if _, set := lookUp(approvals, "terminal"); set != nil {
			return &yaml.Node{Kind: yaml.MappingNode}
		}
	}
	want, _ := parse("approvals:\n  # Ctrl-] on claw-run's terminal opens a request that waits for you.\n  terminal: true\n")
	return want
}
