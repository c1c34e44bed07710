package limit

import (
	"fmt"
	"os"
	"testing"

	"clawagent/proto"
)

func TestDefaultsFollowTheMachine(t *testing.T) {
	for _, c := range []struct {
		set    proto.Limits
		memory int64
		tasks  uint64
		want   proto.Limits
	}{
		{proto.Limits{}, 10 << 30, 8000, proto.Limits{Memory: 8 << 30, Tmp: 4 << 30, Processes: 4000}},
		{proto.Limits{Memory: 2 << 30}, 10 << 30, ^uint64(0), proto.Limits{Memory: 2 << 30, Tmp: 1 << 30, Processes: 16384}},
	} {
		if got := sized(c.set, c.memory, c.tasks); got != c.want {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
}

func TestOnlyWhatIsReadBackCounts(t *testing.T) {
	asked := proto.Limits{Memory: 1 << 30, Processes: 100, CPUs: 1.5}
	for want, files := range map[string]map[string]string{
		"[] []": {"memory.max": "max\n", "pids.max": "5000\n", "cpu.max": "max 100000\n", "cpu.stat": "usage_usec 7\n",
			"memory.events": "low 0\nhigh 0\nmax 9\noom 0\noom_kill 0\n", "pids.events": "max 0\n"},
		"[memory processes cpus] [memory processes cpus]": {"memory.max": "1073741824\n", "pids.max": "132\n", "cpu.max": "150000 100000\n",
			"memory.events": "low 0\nhigh 0\nmax 9\noom 1\noom_kill 1\n", "pids.events": "max 3\n", "cpu.stat": "nr_periods 4\nnr_throttled 2\n"},
	} {
		c := Cgroup{t.TempDir()}
		for name, text := range files {
			if err := os.WriteFile(c.dir+"/"+name, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got := fmt.Sprint(c.Enforces(asked), c.Hit()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
