// Package home_test tries a day's work in a furnished home, with the profile that init writes.
package home_test

import (
	"testing"

	"clawagent/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// marker is in each file that a session must not read.
const marker = "marker-51c7e0"

const profile = `profiles:
  default:
    home: private
    inherit: [toolchains, git, packages]
`

// eachLauncher runs a test with the start of a command line for each launcher that has the private layout.
func eachLauncher(t *testing.T, test func(w *rig.World, run string)) {
	t.Parallel()
	for name, run := range map[string]string{"default": "claw-run -- ", "firejail": "claw-run -- firejail "} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Need(t, "firejail", "git")
			w := rig.New(t)
			w.Config(profile)
			w.Write("~/.gitconfig", "[user]\nname = Home\nemail = home@example.com\n")
			test(w, run)
		})
	}
}

// inside runs a script in a new session. before is a shell command on the host, such as a cd.
func inside(w *rig.World, before, run, script string) rig.Result {
	w.T.Helper()
	return w.Run("sh", "-c", before+"\n"+run+`sh -ec "$0"`, script)
}
