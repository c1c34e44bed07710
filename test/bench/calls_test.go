// Package bench_test measures each figure of docs/performance.md beside its baseline. Run it with `make bench`.
package bench_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"clawagent/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const tools = `
credentials:
  token: {source: "file:~/secrets/token"}
tools:
  jailed: {binary: /bin/true, env: {TOKEN: token}}
  own: {binary: /bin/true, env: {TOKEN: token}, read: [~/notes]}
  bcat: {binary: /bin/cat, env: {TOKEN: token}}
  run: {binary: /bin/sh, env: {TOKEN: token}}
`

// world has the helper programs in its workspace.
func world(b *testing.B, config string) *rig.World {
	w := rig.New(b)
	w.Config(config)
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", w.Work, "./empty", "./race", "./load", "./bareproxy")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	return w
}

// report shows the two times that race printed.
func report(b *testing.B, r rig.Result) {
	var ours, baseline float64
	if _, err := fmt.Sscan(r.OK().Stdout, &ours, &baseline); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours/1e6, "ms")
	b.ReportMetric(baseline/1e6, "baseline-ms")
	b.ReportMetric(ours/baseline, "times")
}

func BenchmarkCall(b *testing.B) {
	w := world(b, tools)
	w.Mkdir("~/notes")
	w.Write("hook.json", `{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"git status --short | head -n 20"},"cwd":"`+w.Work+`"}`)
	for _, c := range [][2]string{
		{"hook", `INPUT=hook.json ./race 300 0 claw-shim hook claude , ./empty`},
		{"jailed-repeated", `./race 300 0 jailed , ./empty`},
		// The two tools' jails differ, so neither call is like the one before it.
		{"jailed-first", `./race 150 5ms jailed , ./empty , own`},
		{"1GiB", `head -c 1G /dev/urandom >big; INPUT=big ./race 5 0 sh -c 'bcat | cat >/dev/null' , sh -c 'cat | cat >/dev/null'; rm big`},
	} {
		b.Run(c[0], func(b *testing.B) {
			w.T = b
			report(b, w.Inside(c[1]))
		})
	}
	w.T = b
}

func BenchmarkFirejail(b *testing.B) {
	w := world(b, tools)
	report(b, w.Sh(`./race 40 0 claw-run -- firejail --net=none true , firejail --quiet --net=none true`))
}
