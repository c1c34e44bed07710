package mirror

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSettingsThatWouldExhaustTheDaemonAreSetAside(t *testing.T) {
	for _, c := range []struct {
		name, text string
		kept       bool
	}{
		{"brackets.json", strings.Repeat("[", 4<<20), false},
		{"brackets-after-comments.json", strings.Repeat("/*]*/[", 100_000), false},
		{"deep.json", `{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}", false},
		{"wide.json", `{"a":[` + strings.Repeat("0,", maxPlainJSONMarks) + "0]}", false},
		{"deep.toml", strings.Repeat("a.", 100) + "a=1", false},
		{"wide.toml", strings.Repeat("[[a]]\n", maxMarks), false},
		{"long-key.toml", "[" + strings.Repeat("a", maxWay) + "]\nb={c=1}", false},
		{"large.json", `{"a":[` + strings.Repeat("0,", 2*maxMarks) + "0]}", true},
		{"usual.json", "// mine\n" + `{"a":{"Stop":[{"hooks":[{"env":{"A":"b"}}]}]},}`, true},
		{"usual.toml", "[a.\"/home/dev/app\"]\ntrust_level = 'trusted'\n[[hooks.Stop]]\nhooks = [{command = 'true'}]\n", true},
	} {
		dir := t.TempDir()
		root, err := os.OpenRoot(dir)
		if err != nil {
			t.Fatal(err)
		}
		defer root.Close()
		if err := root.WriteFile(c.name, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		home := Home{Root: root}
		if err := home.Edit(c.name, func(o Object) { o["ours"] = true }); err != nil {
			t.Fatal(c.name, err)
		}
		now, err := home.load(c.name)
		aside, _ := filepath.Glob(dir + "/*.broken-*")
		if err != nil || now["ours"] != true || (now["a"] != nil) != c.kept || (aside == nil) != c.kept {
			t.Errorf("%s: %v, with %d keys, and %q set aside", c.name, err, len(now), aside)
		}
	}
}
