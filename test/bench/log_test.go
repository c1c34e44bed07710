package bench_test

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/test/internal/rig"
)

// BenchmarkLog reads logs of two sizes, so that it also shows how the time grows.
func BenchmarkLog(b *testing.B) {
	for _, records := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(records), func(b *testing.B) {
			w := rig.New(b)
			w.Config("")
			w.Sh("claw-run -- true && clawagent stop").OK()
			fillLog(b, w, records)
			b.ReportMetric(0, "ns/op")
			for name, command := range map[string]string{
				"last": "log --last 200", "session": "log --session 000000000007", "all": "log", "json": "log --json",
				"why": "why", "verify": "verify", "report": "report",
			} {
				began := time.Now()
				w.Sh("clawagent " + command + " >/dev/null").OK()
				b.ReportMetric(time.Since(began).Seconds(), "s-"+name)
			}
		})
	}
}

// fillLog writes sessions of a thousand requests each, none of them refused.
func fillLog(b *testing.B, w *rig.World, records int) {
	b.Setenv("XDG_STATE_HOME", w.Path("~/.local/state"))
	b.Setenv("XDG_DATA_HOME", w.Path("~/.local/share"))
	log, err := audit.Open(audit.UserFiles())
	if err != nil {
		b.Fatal(err)
	}
	log.Configure(config.Audit{MaxSize: 32 << 20, Keep: 32}, nil)
	for i := 0; i < records && err == nil; i++ {
		_, err = log.Write(audit.Record{
			Session: fmt.Sprintf("%012x", i/1000), Kind: audit.HTTP, Decision: "allow", Credentials: []string{"token"},
			Method: "GET", Host: "bench.test", Path: fmt.Sprint("/repos/owner/project/issues/", i),
		})
	}
	if log.Close(); err == nil {
		err = exec.Command("chown", "-R", rig.User.Uid, w.Path("~/.local")).Run()
	}
	if err != nil {
		b.Fatal(err)
	}
}
