//go:build heavy

// Package servers_test tries rules and credentials with real clients against real servers.
package servers_test

import (
	"path/filepath"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

func TestMain(m *testing.M) {
	rig.NeedLoopbackAlone("test-heavy")
	rig.Main(m)
}

// newWorld returns a world with some programs that test/heavy/setup.sh has installed at the end of its PATH.
func newWorld(t *testing.T, programs ...string) *rig.World {
	t.Parallel()
	w := rig.New(t)
	for _, program := range programs {
		for i, variable := range w.Env {
			if strings.HasPrefix(variable, "PATH=") {
				w.Env[i] += ":" + filepath.Dir(rig.HeavyFile(t, program))
			}
		}
	}
	return w
}

const narrow = "profiles: {default: {}}\n"
