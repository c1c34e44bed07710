package config

import (
	"regexp"
	"slices"
	"testing"
)

func FuzzTemplateFollowsItsGrammar(f *testing.F) {
	for _, seed := range []string{
		"", "Bearer {{token}}", "{{ a }}:{{\tb-1_\n}}", "{{{a}}}", "{{}}{{a b}}{{é}}{{a}}", "}}{{a}", `{"k":{"v":"{{a}}"}}`, "{{x}y}}{{a}}",
	} {
		f.Add(seed)
	}
	grammar := regexp.MustCompile(`\{\{\s*([A-Za-z0-9_-]+)\s*\}\}`)
	f.Fuzz(func(t *testing.T, text string) {
		var names []string
		values := map[string]string{}
		for _, match := range grammar.FindAllStringSubmatch(text, -1) {
			names = append(names, match[1])
			values[match[1]] = "{{" + match[1] + "}}!"
		}
		if got := Template(text).Names(); !slices.Equal(got, names) {
			t.Errorf("%q names %q", text, got)
		}
		if got := Template(text).Fill(values); got != grammar.ReplaceAllString(text, "{{$1}}!") {
			t.Errorf("%q gave %q", text, got)
		}
	})
}
