//go:build heavy

package packages_test

import (
	"testing"

	"clawagent/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
