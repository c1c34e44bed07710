package config

import (
	"maps"
	"reflect"
	"slices"
)

// overlay adds the keys that are set in from to those of into. Lists add up, with from's items first, mappings
// merge by name, and any other value is replaced. Afterwards the two share no list, mapping or block.
func overlay[T any](into *T, from T) {
	overlayValue(reflect.ValueOf(into).Elem(), reflect.ValueOf(from))
}

func overlayValue(into, from reflect.Value) {
	switch kind := from.Kind(); {
	case from.IsZero():
	case kind == reflect.Pointer && from.Elem().Kind() == reflect.Struct:
		if into.IsNil() {
			into.Set(reflect.New(from.Type().Elem()))
		}
		overlayValue(into.Elem(), from.Elem())
	case kind == reflect.Struct:
		for _, f := range fieldsOf(from.Type()) {
			overlayValue(into.FieldByIndex(f.index), from.FieldByIndex(f.index))
		}
	case kind == reflect.Slice:
		all := reflect.AppendSlice(reflect.MakeSlice(from.Type(), 0, 0), from)
		for _, item := range into.Seq2() {
			if !holds(from, item) {
				all = reflect.Append(all, item)
			}
		}
		into.Set(all)
	case kind == reflect.Map:
		all := reflect.MakeMap(from.Type())
		for _, part := range []reflect.Value{into, from} {
			for name, value := range part.Seq2() {
				all.SetMapIndex(name, value)
			}
		}
		into.Set(all)
	default:
		into.Set(from)
	}
}

// union returns a list with those of more at its end that it lacks.
func union[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

// merged returns the entries of both maps, and over's where both have a name.
func merged[V any](base, over map[string]V) map[string]V {
	if base == nil {
		return over
	}
	all := maps.Clone(base)
	maps.Copy(all, over)
	return all
}
