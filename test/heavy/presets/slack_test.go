//go:build heavy

package presets_test

import (
	"regexp"
	"testing"

	"clawagent/agent/policy/rule"
	"clawagent/test/internal/rig"
)

func TestSlacksOperations(t *testing.T) {
	client := readModel(t, rig.HeavyFile(t, "slack/node_modules/@slack/web-api/dist/methods.js"))
	methods := regexp.MustCompile(`bindApiCall\w*\(this, '([\w.]+)'`).FindAllSubmatch(client, -1)
	risky := regexp.MustCompile(`(?i)admin|oauth|openid|token|revoke|invite|kick|archive|public|schedule|manifest|create`)
	route := routeOf(t, "slack", "slack.com")
	passed := map[string]bool{}
	for _, match := range methods {
		if name := string(match[1]); route.JudgePath("POST", "/api/"+name, nil).Effect == rule.Allow {
			if passed[name] = true; risky.MatchString(name) {
				t.Errorf("%s passes", name)
			}
		}
	}
	if len(passed) != len(route.Allow) || len(methods) < 250 {
		t.Errorf("%d of %d methods pass, by %d rules", len(passed), len(methods), len(route.Allow))
	}
}
