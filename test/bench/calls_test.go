// Package bench_test measures each figure of docs/performance.md beside its baseline. Run it with `make bench`.
package bench_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"clawagent/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const tools = `
credentials:
  token: {source: "file:~/secrets/token"}
tools:
  jailed: {binary: /bin/true, env: {TOKEN: token}}
  bcat: {binary: /bin/cat, env: {TOKEN: token}}
  run: {binary: /bin/sh, env: {TOKEN: token}}
`

// world has the helper programs in its workspace.
func world(b *testing.B, config string) *rig.World {
	w := rig.New(b)
	w.Config(config)
	// How a file was written changes how fast it starts, so these are installed as our programs are.
	const script = `go build -trimpath '-ldflags=-s -w' -o "$1" ./empty ./race ./load ./bareproxy && install "$1"/* "$2"`
	build := exec.Command("sh", "-c", script, "sh", b.TempDir(), w.Work)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	return w
}

// report shows the two times that race printed.
func report(b *testing.B, r rig.Result) {
	ours, baseline := times(b, r)
	compare(b, ours, baseline)
}

func times(b *testing.B, r rig.Result) (ours, baseline float64) {
	if _, err := fmt.Sscan(r.OK().Stdout, &ours, &baseline); err != nil {
		b.Fatal(err)
	}
	return ours, baseline
}

func compare(b *testing.B, ours, baseline float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours/1e6, "ms")
	b.ReportMetric(baseline/1e6, "baseline-ms")
	b.ReportMetric(ours/baseline, "times")
}

func BenchmarkCall(b *testing.B) {
	w := world(b, tools)
	w.Write("hook.json", `{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"git status --short | head -n 20"},"cwd":"`+w.Work+`"}`)
	for _, c := range [][2]string{
		{"hook", `INPUT=hook.json ./race 2000 0 claw-shim hook claude , ./empty`},
		{"jailed", `./race 300 0 jailed , ./empty`},
		{"1GiB", `head -c 1G /dev/urandom >big; INPUT=big ./race 5 0 sh -c 'bcat | cat >/dev/null' , sh -c 'cat | cat >/dev/null'; rm big`},
	} {
		b.Run(c[0], func(b *testing.B) {
			w.T = b
			report(b, w.Inside(c[1]))
		})
	}
	w.T = b
}

func median(list []float64) float64 {
	slices.Sort(list)
	return list[len(list)/2]
}

// keepRules stands in for firejail, and saves the rules that claw-run gives it.
const keepRules = `#!/bin/sh
for option; do case $option in --include=*) cat "${option#--include=}" >~/rules;; esac; done
`

// BenchmarkFirejail starts in an empty workspace. The baseline is firejail alone with the same view: for a private
// home by its own options, and for a shared one by the rules that claw-run gives it.
func BenchmarkFirejail(b *testing.B) {
	const alone = `firejail --quiet --net=none --dbus-user=none --dbus-system=none --restrict-namespaces `
	for _, c := range []struct{ name, prepare, view string }{
		{"init", `clawagent init --tool github-pr`, `--whitelist=$PWD --private-tmp --private-dev`},
		{"shared", `chmod +x ~/firejail; claw-run -- ~/firejail true; grep -q blacklist ~/rules`, `--include=$HOME/rules`},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := world(b, tools)
			if w.SharedHome = c.name == "shared"; w.SharedHome {
				w.Config(tools)
			}
			w.Write("~/firejail", keepRules)
			w.Mkdir("~/empty")
			w.Sh(`cd ~/empty; ` + c.prepare).OK()
			report(b, w.Sh(`cd ~/empty && `+w.Work+`/race 40 0 claw-run -- firejail true , `+alone+c.view+` true`))
		})
	}
}
