package config

import (
	"encoding"
	"reflect"
	"slices"

	"clawagent/agent/policy/rule"
)

// A Schema is a JSON Schema. It knows keys and the shapes of values; only
// loading a config checks what they mean.
type Schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Minimum     *int               `json:"minimum,omitempty"`
	Items       *Schema            `json:"items,omitempty"`
	Keys        map[string]*Schema `json:"properties,omitempty"`
	KeysLike    map[string]*Schema `json:"patternProperties,omitempty"`
	OtherKeys   *bool              `json:"additionalProperties,omitempty"`
}

// NewSchema describes the config file, from the types that it is decoded into.
func NewSchema() *Schema {
	s := schemaOf(reflect.TypeFor[Config]())
	s.Dialect, s.Title = "http://json-schema.org/draft-07/schema#", "clawagent config"
	s.KeysLike = map[string]*Schema{"^x-": {Description: "A place for YAML anchors."}}
	return s
}

// schemaOf follows decoder.decode, which takes null for a key left out and any scalar for text.
func schemaOf(t reflect.Type) *Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	of := func(types ...string) []string { return append(types, "null") }
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[rule.Effect]():
		return &Schema{Enum: rule.Effects}
	case t == reflect.TypeFor[Duration]():
		return &Schema{
			Type:        of("string", "integer"),
			Pattern:     `^(0|([0-9.]+(ns|us|µs|ms|s|m|h))+)$`,
			Description: "A duration, such as 90s, 30m or 8h.",
		}
	case t == reflect.TypeFor[Size]():
		return &Schema{
			Type:        of("string", "integer"),
			Pattern:     `^[0-9]+ ?([KMGkmg][Ii]?)?[Bb]?$`,
			Description: "A size, such as 512, 64K or 10MB.",
		}
	case t == reflect.TypeFor[Path]():
		return &Schema{Type: of("string"), Pattern: `^(/|~/|~?$)`, Description: "A path that starts with / or ~/."}
	case t == reflect.TypeFor[Preset](): // a name, or the keys below
	case kind == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &Schema{Type: of("string", "number", "boolean")}
	case kind == reflect.Bool:
		return &Schema{Type: of("boolean")}
	case kind == reflect.Slice:
		return &Schema{Type: of("array"), Items: schemaOf(t.Elem())}
	case kind == reflect.Map:
		return &Schema{Type: of("object"), KeysLike: map[string]*Schema{".*": schemaOf(t.Elem())}}
	case kind == reflect.Float64:
		return &Schema{Type: of("number"), Minimum: new(0)}
	case kind != reflect.Struct:
		return &Schema{Type: of("integer"), Minimum: new(0)}
	}
	s := &Schema{Type: of("object"), Keys: map[string]*Schema{}, OtherKeys: new(false)}
	if t == reflect.TypeFor[Preset]() {
		s.Type = of("string", "object")
	}
	for _, f := range fieldsOf(t) {
		s.Keys[f.name] = schemaOf(t.FieldByIndex(f.index).Type)
		if t == reflect.TypeFor[Profile]() && f.name == "hide" { // which may be relative
			s.Keys[f.name] = schemaOf(reflect.TypeFor[[]string]())
		}
		if slices.Contains(f.options, "unused") {
			s.Keys[f.name].Description = "One of claw-wrap's keys. It has no effect."
		}
	}
	return s
}
