package setup

import (
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// edits returns the texts that may be the right one. The parser tells where a
// value starts but not where it ends, so the caller must check each.
func (a *addition) edits(text string, root *yaml.Node) iter.Seq[string] {
	lines := strings.SplitAfter(text, "\n")
	if a.into.Style&yaml.FlowStyle == 0 {
		return slices.Values([]string{a.inBlock(lines, root)})
	}
	last := a.into
	for len(last.Content) > 0 {
		last = last.Content[len(last.Content)-1]
	}
	line := min(last.Line, len(lines)) - 1
	from := len(strings.Join(lines[:line], "")) + min(last.Column-1, len(lines[line]))
	flow := strings.TrimSpace(a.render(yaml.FlowStyle))
	item := flow[1 : len(flow)-1]
	closer := flow[len(flow)-1]
	return func(yield func(string) bool) {
		for i, tries := from, 0; i < len(text) && tries < 32; i++ {
			if text[i] == closer {
				tries++
				if !yield(text[:i]+", "+item+text[i:]) || !yield(text[:i]+item+text[i:]) {
					return
				}
			}
		}
	}
}

// inBlock puts the addition after the last line of a block that is not blank or a comment on what follows.
func (a *addition) inBlock(lines []string, root *yaml.Node) string {
	indent, start := 0, 0
	switch {
	case len(a.into.Content) > 0 && a.into.Kind == yaml.MappingNode:
		indent = a.into.Content[0].Column - 1
		start = a.into.Content[0].Line
	case len(a.into.Content) > 0:
		start = min(a.into.Content[0].Line, len(lines))
		indent = indentOf(lines[start-1])
	case a.under != nil:
		indent = a.under.Column + 1
		start = a.under.Line
	}
	end := len(lines)
	if next := following(root, a.into); next != nil {
		end = min(next.Line-1, end)
	}
	for ; end > start; end-- {
		line := strings.TrimSpace(lines[end-1])
		if line != "" && line != "..." && (line[0] != '#' || indentOf(lines[end-1]) >= indent) {
			break
		}
	}

	newline := "\n"
	if strings.HasSuffix(lines[0], "\r\n") {
		newline = "\r\n"
	}
	before := strings.Join(lines[:end], "")
	if before != "" && !strings.HasSuffix(before, "\n") {
		before += newline
	}
	if a.into == root && before != "" {
		before += newline
	}
	for line := range strings.Lines(a.render(0)) {
		before += strings.Repeat(" ", indent) + strings.TrimSuffix(line, "\n") + newline
	}
	return before + strings.Join(lines[end:], "")
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// following returns the first node after target and all that it holds.
func following(n, target *yaml.Node) *yaml.Node {
	i := slices.IndexFunc(n.Content, func(child *yaml.Node) bool { return holds(child, target) })
	if i < 0 {
		return nil
	}
	if next := following(n.Content[i], target); next != nil || i+1 == len(n.Content) {
		return next
	}
	return n.Content[i+1]
}
