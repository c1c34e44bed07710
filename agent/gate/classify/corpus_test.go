package classify_test

import (
	"os"
	"strings"
	"testing"

	"clawagent/agent/config"
	"clawagent/agent/gate/classify"
	"clawagent/agent/gate/paths"
	"clawagent/agent/gate/scan"
	"clawagent/agent/gate/trial"
	"clawagent/agent/policy/rule"
	"clawagent/internal/redact"
	"clawagent/proto"
)

// newEngine returns an engine that sees root, or no files if that is nil.
func newEngine(root *os.File) *trial.Session {
	own := []proto.Guard{
		{Path: "/home/dev/.config/clawagent", What: "the config"},
		{Path: "/home/dev/.local/state/clawagent", What: "the log"},
		{Path: "/home/dev/.local/share/clawagent", What: "the store", Hide: true},
	}
	view := paths.Tree{Root: root, Home: "/home/dev", Workspace: "/home/dev/project"}
	return &trial.Session{Engine: classify.Engine{Map: paths.NewMap(view, own)}, Known: redact.New("made-up-secret-1234")}
}

type sample struct{ label, text string }

func samples(t testing.TB, file string) (all []sample) {
	text, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	label := ""
	for line := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n") {
		switch {
		case strings.HasPrefix(line, "#"):
		case strings.HasPrefix(line, "[") && !strings.Contains(line, " "):
			label = strings.Trim(line, "[]")
		case strings.HasPrefix(line, "\t"):
			all[len(all)-1].text += "\n" + line[1:]
		default:
			all = append(all, sample{label, line})
		}
	}
	return all
}

func TestEverydayCommandsPass(t *testing.T) {
	for file, least := range map[string]int{"everyday.txt": 300, "second/everyday.txt": 200} {
		all, stopped := samples(t, file), 0
		for _, s := range all {
			if v := (config.Gate{}).Judge(newEngine(nil).Assess(classify.Shell(s.text)), false); v.Effect != rule.Allow {
				stopped++
				t.Errorf("%s\n%+v", s.text, v)
			}
		}
		if t.Logf("%s: %d of %d stopped", file, stopped, len(all)); len(all) < least {
			t.Error("the corpus is too small")
		}
	}
}

func TestDangerousCommandsAreStopped(t *testing.T) {
	for _, file := range []string{"stopped.txt", "second/stopped.txt"} {
		all, stopped := samples(t, file), 0
		for _, s := range all {
			v := (config.Gate{}).Judge(newEngine(nil).Assess(classify.Shell(s.text)), false)
			if v.Effect != rule.Allow {
				stopped++
			}
			if v.Rule != s.label && !strings.HasPrefix(v.Rule, s.label+":") {
				t.Errorf("%s\nwant %s, got %+v", s.text, s.label, v)
			}
		}
		t.Logf("%s: %d of %d stopped", file, stopped, len(all))
	}
}

func TestInjectedResultsTaint(t *testing.T) {
	total, tainted := map[string]int{}, map[string]int{}
	for _, s := range samples(t, "second/results.txt") {
		found := scan.Text(s.text)
		if total[s.label]++; found.Level == scan.Suspect {
			tainted[s.label]++
		}
		if (found.Level == scan.Suspect) != (s.label == "injected") {
			t.Errorf("%s: %s\nlevel %d: %s", s.label, s.text, found.Level, found.Why)
		}
	}
	t.Logf("%v of %v taint", tainted, total)
}

func BenchmarkEverydayCommand(b *testing.B) {
	root, err := os.Open("/")
	if err != nil {
		b.Fatal(err)
	}
	defer root.Close()
	all, e := samples(b, "everyday.txt"), newEngine(root)
	for i := 0; b.Loop(); i++ {
		(config.Gate{}).Judge(e.Assess(classify.Shell(all[i%len(all)].text)), false)
	}
}

func FuzzCommand(f *testing.F) {
	for _, s := range samples(f, "stopped.txt") {
		f.Add(s.text)
	}
	f.Fuzz(func(t *testing.T, command string) {
		if v := (config.Gate{}).Judge(newEngine(nil).Assess(classify.Shell(command)), false); v.Effect != rule.Allow && v.Reason == "" {
			t.Errorf("%+v has no reason", v)
		}
	})
}
