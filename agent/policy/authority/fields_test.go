package authority

import (
	"reflect"
	"slices"
	"testing"

	"clawagent/agent/config"
)

// Whoever adds a key has to decide what an edit of it does to a live session. See config.Config.
func TestEveryConfigKeyHasARuleForReloads(t *testing.T) {
	var visit func(key string, holder reflect.Type)
	visit = func(key string, holder reflect.Type) {
		for slices.Contains([]reflect.Kind{reflect.Map, reflect.Slice, reflect.Pointer}, holder.Kind()) {
			holder = holder.Elem()
		}
		keys := 0
		if holder.Kind() == reflect.Struct {
			for _, field := range reflect.VisibleFields(holder) {
				if field.Tag.Get("yaml") == "" {
					continue
				}
				keys++
				switch name := key + "." + field.Name; field.Tag.Get("reload") {
				case "narrows", "adds", "judged", "fixed", "follows":
				case "":
					visit(name, field.Type)
				default:
					t.Errorf("%s has an unknown rule", name)
				}
			}
		}
		if keys == 0 {
			t.Errorf("%s needs a reload tag, and Compute must merge it that way", key)
		}
	}
	visit("Config", reflect.TypeFor[config.Config]())
}

func TestAToolIsMergedAsItsTagsSay(t *testing.T) {
	opened := parse(t, `tools: {t: {binary: /a, timeout: 1s, forced_env: {A: a}, working_dir: /a, use_pty: true}}`)
	now := parse(t, `tools: {t: {binary: /b, timeout: 2s, forced_env: {B: b}, working_dir: /b, use_proxy: false}}`)
	merged := reflect.ValueOf(mergeTool(now.Tools["t"], opened.Tools["t"]))
	sources := map[string]config.Tool{"fixed": opened.Tools["t"], "follows": now.Tools["t"]}
	for _, field := range reflect.VisibleFields(merged.Type()) {
		source, ok := sources[field.Tag.Get("reload")]
		if !ok {
			continue
		}
		want := reflect.ValueOf(source).FieldByIndex(field.Index)
		if got := merged.FieldByIndex(field.Index); !reflect.DeepEqual(got.Interface(), want.Interface()) {
			t.Errorf("%s is %v, want %v", field.Name, got, want)
		}
	}
}
