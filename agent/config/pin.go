package config

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"clawagent/internal/atomicfile"

	"go.yaml.in/yaml/v3"
)

// Pin sets a tool's sha256 in the config file. It edits the text in place, so
// that comments and layout stay as they are.
func (c *Config) Pin(tool, sum string) error {
	text, err := os.ReadFile(c.Path)
	if err != nil {
		return err
	}
	edited, ok := pinText(string(text), tool, sum)
	// The edit counts only if it changed that one value.
	if after, err := Parse(c.Path, []byte(edited)); !ok || err != nil || after.Tools[tool].SHA256 != sum ||
		slices.ContainsFunc(after.Changes(c), func(change string) bool { return change != "tools."+tool+" changed" }) {
		return fmt.Errorf("cannot edit %s safely; add this line under tools.%s yourself: sha256: %s", c.Path, tool, sum)
	}
	return atomicfile.Write(c.Path, []byte(edited))
}

func pinText(text, tool, sum string) (string, bool) {
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) == 0 {
		return "", false
	}
	mapping := child(child(document.Content[0], "tools"), tool)
	if len(mapping.Content) == 0 {
		return "", false
	}
	lines := strings.SplitAfter(text, "\n")
	old := child(mapping, "sha256")
	first := mapping.Content[0]
	if max(old.Line, first.Line) > len(lines) {
		return "", false
	}
	if old.Value != "" {
		lines[old.Line-1] = strings.Replace(lines[old.Line-1], old.Value, sum, 1)
		return strings.Join(lines, ""), true
	}
	line := []rune(lines[first.Line-1])
	if first.Column > len(line) {
		return "", false
	}
	before := string(line[:first.Column-1])
	separator := ", "
	if mapping.Style != yaml.FlowStyle {
		separator = "\n" + before
		if strings.Contains(text, "\r\n") {
			separator = "\r" + separator
		}
	}
	lines[first.Line-1] = before + "sha256: " + sum + separator + string(line[first.Column-1:])
	return strings.Join(lines, ""), true
}

// child returns the value of a mapping's key, or an empty node.
func child(mapping *yaml.Node, name string) *yaml.Node {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i+1]
		}
	}
	return new(yaml.Node)
}
