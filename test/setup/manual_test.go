package setup_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

func TestCompletionsInRealShells(t *testing.T) {
	t.Parallel()
	rig.Need(t, "zsh", "fish")
	w := rig.New(t)
	w.Config(rig.Shell)
	w.Write("notes.yaml", "")
	w.Open("--name", "review")
	cases := [][2]string{
		{"clawagent doct", "clawagent doctor"}, {"clawagent secret li", "clawagent secret list"}, {"clawagent revoke --ki", "clawagent revoke --kill"},
		{"clawagent revoke --kill rev", "clawagent revoke --kill review"}, {"clawagent init --tool anth", "clawagent init --tool anthropic"},
		{"clawagent init --agent=cla", "clawagent init --agent=claude"}, {"clawagent check --config note", "clawagent check --config notes.yaml"},
		{"claw-run --sandbox no", "claw-run --sandbox none"}, {"claw-run --renew -- bwra", "claw-run --renew -- bwrap"},
	}
	// Ctrl-A and a word make the finished line print itself.
	for shell, start := range map[string]string{"bash --norc": "", "zsh -f": "bindkey -e; autoload compinit; compinit -uD; "} {
		terminal := w.Terminal(strings.Fields(shell)...)
		terminal.Type(start+"source <(clawagent completion "+strings.Fields(shell)[0]+"); echo re''ady\n", "ready")
		for i, c := range cases {
			terminal.Type(fmt.Sprintf("%s\t\x01echo $((%d+1000)) \n", c[0], i), fmt.Sprint(i+1000, " ", c[1]))
		}
	}
	var script, want string
	for _, c := range cases {
		script, want = script+fmt.Sprintf("complete -C %q | cut -f1;", c[0]), want+c[1][strings.LastIndex(c[1], " ")+1:]+"\n"
	}
	w.Run("fish", "-c", "clawagent completion fish | source;"+script).Prints(want)
}

func TestHelpManPagesAndColour(t *testing.T) {
	t.Parallel()
	rig.Need(t, "man")
	w := rig.New(t)
	w.Config(rig.Shell)
	w.Sh(`clawagent revoke --help`).OK().Says("clawagent revoke --all --kill")
	w.Sh(`clawagent --version`).OK().Prints(w.Sh(`clawagent version`).Stdout)
	page := w.Sh(`clawagent --man | MANWIDTH=200 man --warnings -l -`).OK().Says("clawagent secret set", "--install-dir", "gh auth token | clawagent")
	for _, m := range regexp.MustCompile(`(?m)^  ([a-z]+) `).FindAllStringSubmatch(w.Sh(`clawagent --help`).Stdout, -1) {
		page.Says("clawagent " + m[1])
	}
	if other := w.Sh(`claw-run --man | man --warnings -l -`).OK().Says("--share-net"); page.Stderr+other.Stderr != "" {
		t.Error(page.Stderr, other.Stderr)
	}

	w.Terminal("clawagent", "check").Await("\x1b[32mok\x1b[0m")
	w.Sh(`clawagent check`).Omits("\x1b")
	plain := w.Terminal("NO_COLOR=1", "clawagent", "check")
	plain.Await("tool run")
	plain.Wait().Omits("\x1b")
}

func TestNoCommandPrintsASandboxsEscapes(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	const odd = "odd\x1b[2J\u009b\u202e\x7f\r"
	w.Config(rig.Shell + "    ask_args: [{pattern: odd}]\n")
	w.Mkdir(odd)
	s := w.Open()
	s.Sh(`cd odd*; run -c "$PWD"; run -c "$PWD" again; claw-run -- sleep 300 >/dev/null 2>&1 &`).OK()
	w.Eventually("the child has started", func() bool { return len(w.Sessions()) == 2 })
	clean := func(r rig.Result) { r.Says("odd").Omits("\x1b", "\u009b", "\u202e", "\x7f", "\r") }
	clean(w.Sh(`clawagent approve $(clawagent approvals | head -c 8)`))
	for _, flag := range []string{"", " --json"} {
		for _, command := range []string{"sessions", "approvals", "grants", "log", "why"} {
			clean(w.Sh("clawagent " + command + flag).OK())
		}
		watch := w.Start(strings.Fields("clawagent approvals --watch" + flag)...)
		watch.Await("watching")
		_ = watch.Process.Kill()
		clean(watch.Wait())
	}
	clean(s.Sh(`cd odd*; claw-run -- claw-shim whoami`).OK())
	clean(w.Sh(`clawagent revoke --all --kill --json`).OK())
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	howTos, _ := filepath.Glob("../../docs/how-to/*.md")
	pages = append(pages, howTos...)
	for _, page := range append(pages, "../../README.md") {
		text, _ := os.ReadFile(page)
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(string(text), -1) {
			target, err := os.ReadFile(filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page))))
			headings := strings.ToLower(strings.NewReplacer(" ", "-", "`", "", "'", "", ",", "").Replace(string(target)))
			if err != nil || link[2] != "" && !strings.Contains(headings, "#-"+link[2]+"\n") {
				t.Errorf("%s: %s leads nowhere", page, link[0][1:])
			}
		}
	}
}

const validate = `
import json, sys, jsonschema, yaml
schema = json.load(sys.stdin)
jsonschema.Draft7Validator.check_schema(schema)
for path in sys.argv[1:]:
    for error in jsonschema.Draft7Validator(schema).iter_errors(yaml.safe_load(open(path))):
        print(path, error.message)
`

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	if w.Run("/usr/bin/python3", "-c", "import jsonschema, yaml").Status != 0 {
		rig.Lacks(t, "python3-jsonschema and python3-yaml")
	}
	w.Write("validate.py", validate)
	pages, _ := filepath.Glob("../../docs/*.md")
	howTos, _ := filepath.Glob("../../docs/how-to/*.md")
	pages = append(pages, howTos...)
	for _, page := range pages {
		text, _ := os.ReadFile(page)
		for i, m := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			w.Write(fmt.Sprintf("good/%s-%d", filepath.Base(page), i), m[1])
		}
	}
	w.Write("good/anchors", "x-a: &a {binary: /bin/sh, env: {N: 1}}\ntools: {a: *a}\nprofiles: {default: }\n")
	w.Write("bad", "tools: {a: {binery: /a, timeout: soon, when_tainted: maybe, read: here}}\n")
	const check = `clawagent schema | /usr/bin/python3 validate.py `
	w.Sh(`clawagent init --config good/init --tool gh,git,npm,aws,anthropic,openai --agent claude >/dev/null && ` + check + `good/*`).OK().Prints("")
	w.Sh(check+`bad`).Says("binery", "soon", "maybe", "here")
}

func TestFirejailProfile(t *testing.T) {
	t.Parallel()
	rig.Need(t, "firejail")
	w := rig.New(t)
	text, err := os.ReadFile("../../contrib/firejail/clawagent.profile")
	if err != nil {
		t.Fatal(err)
	}
	// firejail takes the home from the account, not from HOME.
	launcher := []string{"--", "firejail", "--profile=" + w.Write("~/clawagent.profile", strings.ReplaceAll(string(text), "${HOME}", w.Home))}
	w.Config(rig.Shell + "profiles: {default: {home: shared, tools: [run]}}\n")
	w.Write("~/diary", "private")
	w.SessionBus()
	w.Sh(`clawagent init --agent claude`).OK()
	s := w.Open(append(launcher, "--whitelist="+w.Work)...)
	s.Sh(`run -c 'echo $TOKEN | tee made' && touch ~/.claude/history`).OK().Prints("[REDACTED]\n")
	for _, line := range []string{`cat ~/diary`, `test -S ` + w.Runtime + `/bus`, `touch ~/.local/bin/new`, `echo >>~/.claude/settings.json`} {
		s.Sh(line).Fails()
	}
	if !w.Exists("made") || !w.Exists("~/.claude/history") {
		t.Error("what the session wrote is not on the host")
	}
	doctor(w, launcher...).OK().Omits("without its hooks")

	// The same line works with the private layout.
	w.Sh(`clawagent init --agent claude --profile private`).OK()
	w.Open(slices.Concat([]string{"--profile", "private"}, launcher, []string{"--whitelist=" + w.Work})...).
		Sh(`cat made && ! cat ~/diary`).OK()
}
