package rules_test

import (
	"testing"

	"clawagent/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const credential = `credentials: {token: {source: "file:~/secrets/token"}}` + "\n"
