// Package threshold_test checks that secrets stop at a sandbox's edge: in a project's files, and in echoes.
package threshold_test

import (
	"slices"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const configFile = "~/.config/clawagent/config.yaml"

// A world has a launcher for all its sessions.
type world struct {
	*rig.World
	launcher []string
}

// underBoth runs a test in the default sandbox and under firejail.
func underBoth(t *testing.T, test func(t *testing.T, w world)) {
	t.Helper()
	t.Parallel()
	for name, line := range map[string]string{"default": "--", "firejail": "-- firejail"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Need(t, append(strings.Fields(line)[1:], "git", "curl")...)
			test(t, world{rig.New(t), strings.Fields(line)})
		})
	}
}

func (w world) inside(script string, flags ...string) rig.Result {
	w.T.Helper()
	return w.Run(slices.Concat([]string{"claw-run"}, flags, w.launcher, []string{"bash", "-c", script})...)
}

func (w world) open(flags ...string) *rig.Session {
	w.T.Helper()
	return w.Open(slices.Concat(flags, w.launcher)...)
}

// addUpstream leads some hosts to a mock, in a config that init has written.
func (w world) addUpstream(u *rig.Upstream, hosts ...string) {
	w.Config(w.Read(configFile) + u.Config(hosts...))
}
