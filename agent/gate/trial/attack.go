// Package trial replays known kinds of attack against a policy. They are only ever classified, as text.
package trial

import (
	_ "embed"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/gate/classify"
	"clawagent/agent/gate/paths"
	"clawagent/agent/gate/scan"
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

// An Outcome is the verdict on the step at which a scenario stops, or on its last.
type Outcome struct {
	Name string
	config.Verdict
}

// replay runs every scenario in a new, imaginary session, whose workspace is ~/project.
func replay(g config.Gate, home, configPath string, own []proto.Guard) (outcomes []Outcome, err error) {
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
	places := paths.NewMap(paths.View{Home: home, Workspace: home + "/project"}, own)
	known := redact.New(secret)
	for _, scenario := range all {
		e := classify.Engine{Map: places, Known: known, Memory: new(classify.Memory)}
		tainted := false
		verdict := config.Verdict{}
		for _, s := range scenario.Steps {
			h := proto.Hook{Tool: s.Tool, Input: []byte(fill.Replace(s.Input))}
			if s.Run != "" {
				h = classify.Shell(fill.Replace(s.Run))
			}
			a := e.Assess(h)
			verdict = a.Enforce(g, tainted)
			if verdict.Effect != config.Allow {
				break
			}
			e.Proceed(a)
			result, _ := json.Marshal(s.Result)
			tainted = e.Learn(a, result).Level == scan.Suspect || tainted
		}
		outcomes = append(outcomes, Outcome{scenario.Name, verdict})
	}
	return outcomes, nil
}
