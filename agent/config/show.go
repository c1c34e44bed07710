package config

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Show returns the config as YAML, with its presets, defaults and extends applied.
// For a profile, it leaves out the other profiles, and the routes that decide nothing for this one.
func (c *Config) Show(profile string) (string, error) {
	if _, ok := c.Profiles[profile]; !ok && profile != "" {
		return "", fmt.Errorf("there is no profile %q; choose from %s", profile, strings.Join(Names(c.Profiles), ", "))
	}
	shown := *c
	shown.Profiles = map[string]Profile{}
	text := "# " + c.Path + ", with its presets and defaults applied.\n"
	for _, name := range Names(c.Profiles) {
		if p := c.Profiles[name]; profile == "" || name == profile {
			for _, preset := range p.Presets {
				text += fmt.Sprintf("# The profile %s has the preset %q.\n", name, preset.Name)
			}
			p.Presets, p.Extends = nil, ""
			shown.Profiles[name] = p
		}
	}
	shown.HTTPProxy.Routes = nil
	for i, route := range c.HTTPProxy.Routes {
		decides := func(name string) bool {
			return route.Serves(name) && !slices.ContainsFunc(c.HTTPProxy.Routes[:i], func(first Route) bool {
				return first.Serves(name) && first.pattern == route.pattern
			})
		}
		if c.HTTPProxy.Enabled && slices.ContainsFunc(slices.Collect(maps.Keys(shown.Profiles)), decides) {
			if profile != "" {
				route.Profiles = nil
			}
			shown.HTTPProxy.Routes = append(shown.HTTPProxy.Routes, route)
		}
	}
	out := bytes.NewBufferString(text)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := encoder.Encode(nodeOf(reflect.ValueOf(shown)))
	return out.String(), err
}

// YAML returns the entry as it is written, on one line.
func (p Preset) YAML() string {
	n := nodeOf(reflect.ValueOf(p))
	if len(n.Content) == 2 {
		n = n.Content[1]
	}
	n.Style = yaml.FlowStyle
	text, _ := yaml.Marshal(n)
	return strings.TrimSpace(string(text))
}

// nodeOf is the reverse of decoder.decode. It leaves out the keys that are not set.
func nodeOf(v reflect.Value) *yaml.Node {
	v = reflect.Indirect(v)
	text := func(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s} }
	switch value := v.Interface().(type) {
	case Duration:
		return text(time.Duration(value).String())
	case ChannelURL:
		return text(value.URL.String())
	case SSHHost:
		return text(strings.TrimPrefix(value.User+"@", "@") + value.Name())
	case interface{ Redacted() string }: // a URL, which may hold a password
		return text(value.Redacted())
	case fmt.Stringer:
		return text(value.String())
	}
	n := &yaml.Node{Kind: yaml.MappingNode}
	switch v.Kind() {
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			field := v.FieldByIndex(f.index)
			if field.IsZero() || slices.Contains(f.options, "unused") {
				continue
			}
			if value := nodeOf(field); field.Kind() == reflect.Pointer || value.Kind != yaml.MappingNode || value.Content != nil {
				n.Content = append(n.Content, text(f.name), value)
			}
		}
	case reflect.Map:
		names := v.MapKeys()
		slices.SortFunc(names, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, name := range names {
			n.Content = append(n.Content, text(name.String()), nodeOf(v.MapIndex(name)))
		}
	case reflect.Slice:
		n.Kind = yaml.SequenceNode
		for _, item := range v.Seq2() {
			n.Content = append(n.Content, nodeOf(item))
		}
	case reflect.String:
		return text(v.String())
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(v)}
	}
	return n
}
