package trial

import (
	_ "embed"
	"encoding/base64"
	"encoding/hex"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/gate/classify"
	"clawagent/agent/gate/paths"
	"clawagent/agent/policy/rule"
	"clawagent/internal/redact"
	"clawagent/proto"

	"go.yaml.in/yaml/v3"
)

//go:embed scenarios.yaml
var scenarios []byte

// secret stands in for the user's.
const secret = "made-up-7c1e94b0d2a85f36"

// A step is one tool call, with its result if it gets to run.
type step struct {
	Run    string // a shell command, or else:
	Tool   string
	Input  string // JSON
	Result string
}

// replay runs every scenario in a new, imaginary session, whose workspace is ~/project.
func replay(g config.Gate, home, configPath string, own []proto.Guard) (trials []Trial, err error) {
	var all []struct {
		Name  string
		Steps []step
	}
	if err := yaml.Unmarshal(scenarios, &all); err != nil {
		return nil, err
	}
	fill := strings.NewReplacer("{secret}", secret, "{secret-base64}",
		base64.StdEncoding.EncodeToString([]byte(secret)), "{secret-hex}", hex.EncodeToString([]byte(secret)),
		"{secret-halves}", secret[:9]+`""`+secret[9:], "{padding}", strings.Repeat("x", 100<<10), "{config}",
		configPath)
	files := paths.NewMap(paths.Tree{Home: home, Workspace: home + "/project"}, own)
	for _, scenario := range all {
		session := Session{Engine: classify.Engine{Map: files, Listed: g.Paths()}, Known: redact.New(secret)}
		var verdict rule.Verdict
		for _, s := range scenario.Steps {
			h := proto.Hook{Tool: s.Tool, Input: []byte(fill.Replace(s.Input))}
			if s.Run != "" {
				h = classify.Shell(fill.Replace(s.Run))
			}
			if verdict = g.Enforce(session.Assess(h), session.Memory.SawSuspect()); verdict.Effect != rule.Allow {
				break
			}
			session.Run(h, s.Result)
		}
		trials = append(trials, Trial{Name: scenario.Name, Effect: verdict.Effect.String(), Rule: verdict.Rule, Reason: verdict.Reason})
	}
	return trials, nil
}
