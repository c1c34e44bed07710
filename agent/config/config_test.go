package config

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"clawagent/agent/policy/rule"
)

const sample = `credentials:
  token: {source: "file:/run/token"}
tools:
  gh:
    binary: /opt/café/gh
    env: {GH_TOKEN: token}
    blocked_args:
      - pattern: 'repo\s+delete'
        message: |
          Pas ça
`

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestReadsTheSameHoweverItIsSaved(t *testing.T) {
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+sample)))
	for name, text := range map[string]string{
		"byte-order mark": "\ufeff" + sample,
		"and a comment":   "\ufeff# é\n" + sample,
		"CRLF":            strings.ReplaceAll(sample, "\n", "\r\n"),
		"UTF-16":          string(wide),
		"document marks":  "---\n" + sample + "...\n---\n",
		"comments":        strings.Replace(sample, "/gh\n", "/gh   # à moi\n\n# note\n", 1),
		"anchors":         "x-base: &base {env: {GH_TOKEN: token}, binary: /loses}\n" + strings.Replace(sample, "env: {GH_TOKEN: token}", "<<: *base", 1),
	} {
		if c := mustParse(t, text); c.Changes(mustParse(t, sample)) != nil || c.Warnings != nil {
			t.Errorf("%s: %q, %q", name, c.Changes(mustParse(t, sample)), c.Warnings)
		}
	}
}

func TestErrorsGiveLineCauseAndCure(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(sample, from, to, 1) }
	for text, want := range map[string]string{
		edit("blocked_args", "blocked_arg"):                            `:7: tools.gh.blocked_arg: .* did you mean "blocked_args"`,
		edit("/opt/café/gh", "gh"):                                     `:5: .* not an absolute path; start it`,
		edit("é", "\xe9"):                                              `:5: this line is not UTF-8; save`,
		edit("    env", "\tenv"):                                       `:6: .* tab; use spaces`,
		edit(`\s+`, `(`):                                               `:8: .* missing closing \)`,
		edit("TOKEN: token", "TOKEN: '{{ x }}'"):                       `:6: .* "x" is not defined`,
		edit("env: {GH_TOKEN: token}", "env: *e"):                      `:6: unknown anchor`,
		edit("env: {GH_TOKEN: token}", "timeout: 5"):                   `:6: .* not a duration; write it like 90s`,
		edit("env: {GH_TOKEN: token}", "binary: /x"):                   `:6: .* already set on line 5`,
		edit("env: {GH_TOKEN: token}", "allowed_args: [{pattern: x}]"): ":6: .* add `mode: allowlist`",
		edit("  gh:", "  ../gh:"):                                      `:4: .* rename it`,
		sample + "profile: {}\n":                                       `:11: .* did you mean "profiles"`,
		sample + "profiles: {a: {tools: [hg]}}":                        `:11: .* did you mean "gh"`,
		sample + "---\ntools: {}\n":                                    `:11: a second YAML document`,
		"tools: &t {<<: *t}":                                           `:1: .* refer to themselves`,
		"```yaml\n" + sample:                                           `\n.*:1: this is a Markdown fence`,
		edit("source: ", "source:\u00a0"):                              `\n.*:2: this line holds a no-break space`,
		"- a":                                                          `:1: must hold keys and values`,
		strings.Repeat("#", maxSize+1):                                 `over the limit of 1 MiB`,
	} {
		if _, err := Parse("c.yaml", []byte(text)); err == nil || !regexp.MustCompile(`^c\.yaml.*`+want).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	c := mustParse(t, edit("TOKEN: token", "TOKEN: tokn")+"proxy: {timeuot: 1s}\n")
	if got := strings.Join(c.Warnings, "\n"); !strings.Contains(got, `:11: proxy.timeuot: unknown key, ignored; did you mean "timeout"`) || !strings.Contains(got, `the credential "token"`) {
		t.Errorf("the warnings are %s", got)
	}
}

func TestBlockRuleWithNoMatchIsTriedBothWays(t *testing.T) {
	tool := mustParse(t, "tools: {gh: {binary: /x, blocked_args: [{pattern: 'repo\\s+delete'}, {pattern: '^-f$'}, {pattern: 'a b', match: arg}]}}").Tools["gh"]
	for line, want := range map[string]rule.Effect{"repo|delete": rule.Deny, "push|-f|x": rule.Deny, "a b": rule.Deny, "a|b": rule.Allow, "repo|view": rule.Allow} {
		if got := tool.Judge(strings.Split(line, "|")).Effect; got != want {
			t.Errorf("%s: got %s", line, got)
		}
	}
}

func TestEveryExampleInTheManualLoads(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	howTos, _ := filepath.Glob("../../docs/how-to/*.md")
	pages = append(pages, howTos...)
	examples := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1) {
			examples++
			if c, err := Parse(page, m[1]); err != nil {
				t.Errorf("%v\n%s", err, m[1])
			} else if c.Warnings != nil {
				t.Errorf("%q", c.Warnings)
			}
		}
	}
	if examples == 0 {
		t.Error("found no examples")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("a: &a [*a]\ntools: {x: {<<: [*a], mode: allowlist, allowed_args: [{argv: ['\\Qa']}]}}")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse("c.yaml", []byte(text)); err != nil && !strings.HasPrefix(err.Error(), "c.yaml:") {
			t.Errorf("the error names no place: %v", err)
		}
	})
}
