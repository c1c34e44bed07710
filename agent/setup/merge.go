package setup

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// whole lists the values that are added as one, or left as the user has them.
var whole = []string{"credentials/*", "tools/*", "http_proxy/routes/*/inject", "http_proxy/routes/*/allow"}

// A draft is a config's text. It only ever has text inserted, so that the
// user's layout and comments stay.
type draft struct {
	text string
	kept []string // keys that the user has set otherwise than asked
}

// An addition is a key and its value, or an item, for the end of a mapping or list.
type addition struct {
	where []string
	into  *yaml.Node
	under *yaml.Node // the key of into
	nodes []*yaml.Node
}

// merge adds what the text lacks of want.
func (d *draft) merge(want *yaml.Node) error {
	for {
		root, err := parse(d.text)
		if err != nil {
			return err
		}
		a := d.missing(nil, nil, root, want)
		if a == nil {
			return nil
		}
		if !utf8.ValidString(d.text) {
			return errors.New("only a UTF-8 file can be added to; save it as UTF-8")
		}
		if !d.insert(root, a) {
			return fmt.Errorf(
				"%s cannot be added to safely, because of an anchor or its layout; add this there yourself:\n%s",
				cmp.Or(strings.Join(a.where, "."), "its top level"), strings.TrimSpace(a.render(0)))
		}
	}
}

func parse(text string) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || len(document.Content) == 0 {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}, err
	}
	return document.Content[0], nil
}

func (d *draft) missing(where []string, under, have, want *yaml.Node) *addition {
	if have.Kind == yaml.AliasNode {
		have = have.Alias
	}
	if want.Kind == yaml.ScalarNode || slices.ContainsFunc(whole, func(pattern string) bool {
		ok, _ := path.Match(pattern, strings.Join(where, "/"))
		return ok
	}) {
		if key := strings.Join(where, "."); !agrees(have, want) && !slices.Contains(d.kept, key) {
			d.kept = append(d.kept, key)
		}
		return nil
	}
	step := 1
	if want.Kind == yaml.MappingNode {
		step = 2
	}
	for nodes := range slices.Chunk(want.Content, step) {
		var a *addition
		switch name, key, found := counterpart(have, nodes); {
		case found == nil:
			a = &addition{where, have, under, nodes}
		case name != "":
			a = d.missing(append(slices.Clip(where), name), key, found, nodes[step-1])
		}
		if a != nil {
			return a
		}
	}
	return nil
}

// counterpart finds a key's value, or a list's item. Routes are known by their host.
func counterpart(have *yaml.Node, want []*yaml.Node) (name string, key, found *yaml.Node) {
	if len(want) == 2 {
		key, found = lookUp(have, want[0].Value)
		return want[0].Value, key, found
	}
	_, host := lookUp(want[0], "host")
	for _, item := range have.Content {
		if _, theirs := lookUp(item, "host"); host != nil && theirs != nil &&
			strings.EqualFold(host.Value, theirs.Value) {
			return host.Value, nil, item
		} else if same(item, want[0]) {
			return "", nil, item
		}
	}
	return "", nil, nil
}

func lookUp(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	if mapping.Kind == yaml.AliasNode {
		mapping = mapping.Alias
	}
	if mapping.Kind != yaml.MappingNode {
		return nil, nil
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			return pair[0], pair[1]
		}
	}
	var inherited map[string]yaml.Node // through <<
	_ = mapping.Decode(&inherited)
	if inherited[name].Kind != 0 {
		return nil, new(inherited[name])
	}
	return nil, nil
}

func meaning(n *yaml.Node) (value any, err error) {
	err = n.Decode(&value)
	return value, err
}

func same(a, b *yaml.Node) bool {
	x, errA := meaning(a)
	y, errB := meaning(b)
	return errors.Join(errA, errB) == nil && reflect.DeepEqual(x, y)
}

// agrees allows for keys that the user has added, and for where a program is installed.
func agrees(have, want *yaml.Node) bool {
	if want.Kind != yaml.MappingNode {
		return same(have, want)
	}
	for pair := range slices.Chunk(want.Content, 2) {
		if _, value := lookUp(have, pair[0].Value); pair[0].Value != "binary" &&
			(value == nil || !same(value, pair[1])) {
			return false
		}
	}
	return true
}

// insert takes the first edit whose result means the old config plus the addition.
func (d *draft) insert(root *yaml.Node, a *addition) bool {
	if shared(root, a.into) {
		return false
	}
	edits := a.edits(d.text, root)
	grown := a.container(0)
	grown.Content = slices.Concat(a.into.Content, a.nodes)
	*a.into = *grown
	for edited := range edits {
		if after, err := parse(edited); err == nil && same(after, root) {
			d.text = edited
			return true
		}
	}
	return false
}

// shared reports whether an alias below n leads to target, so that adding to it would add elsewhere too.
func shared(n, target *yaml.Node) bool {
	if n.Kind == yaml.AliasNode {
		return holds(n.Alias, target)
	}
	return slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return shared(child, target) })
}

func holds(n, target *yaml.Node) bool {
	return n == target || slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return holds(child, target) })
}

func (a *addition) container(style yaml.Style) *yaml.Node {
	if len(a.nodes) == 2 {
		return &yaml.Node{Kind: yaml.MappingNode, Style: style, Content: a.nodes}
	}
	return &yaml.Node{Kind: yaml.SequenceNode, Style: style, Content: a.nodes}
}

func (a *addition) render(style yaml.Style) string {
	n := a.container(style)
	if style == yaml.FlowStyle {
		n = bare(n)
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(n)
	return text.String()
}

// bare copies a node without its comments.
func bare(n *yaml.Node) *yaml.Node {
	c := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value}
	for _, child := range n.Content {
		c.Content = append(c.Content, bare(child))
	}
	return c
}
