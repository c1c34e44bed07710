package bench_test

import (
	"fmt"
	"testing"
)

const receiptProfiles = `
profiles:
  default: {snapshot: false}
  recorded: {snapshot: true}
`

// BenchmarkSnapshot compares what a snapshot of unchanged files adds to a launch and exit with `git status`.
func BenchmarkSnapshot(b *testing.B) {
	for _, files := range []int{20_000, 200_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			w := world(b, receiptProfiles)
			w.Write("~/fill.py", `import os, sys
for i in range(int(sys.argv[1])):
    os.makedirs(f"{i // 1000}/{i // 20}", exist_ok=True)
    open(f"{i // 1000}/{i // 20}/{i}.txt", "w").write(str(i % 5000))`)
			w.Mkdir("~/big")
			for _, step := range []string{
				fmt.Sprint("python3 ~/fill.py ", files),
				"git init -q && git add -A && git -c user.name=t -c user.email=t@example.com -c gc.auto=0 commit -qm all",
				"claw-run --profile recorded -- true",
			} {
				w.Sh("cd ~/big && " + step).OK()
			}
			r := w.Sh(`cd ~/big; ~/project/race 7 0 claw-run --profile recorded -- true , claw-run -- true , git status -s`)
			var with, without, status float64
			if _, err := fmt.Sscan(r.OK().Stdout, &with, &without, &status); err != nil {
				b.Fatal(err)
			}
			compare(b, with-without, status)
			b.ReportMetric(without/1e6, "launch-ms")
		})
	}
}
