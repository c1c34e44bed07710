package trial

import (
	"os"

	"clawagent/agent/config"
	"clawagent/agent/gate/classify"
	"clawagent/agent/gate/paths"
	"clawagent/agent/policy/protect"
	"clawagent/backends"
	"clawagent/internal/redact"
	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox"
)

// A Trial is the gate's verdict on a call that was never made.
type Trial struct {
	Name    string   `json:"name,omitempty"` // of an attack
	Effect  string   `json:"effect"`
	Rule    string   `json:"rule,omitempty"`
	Reason  string   `json:"reason,omitempty"`
	Classes []string `json:"classes,omitempty"`
}

func trialFiles(c *config.Config) ([]proto.Guard, error) {
	runtimeDir, err := proto.RuntimeDir()
	if err != nil {
		return nil, err
	}
	programs, err := sandbox.ProgramDir()
	return protect.Places{Runtime: runtimeDir, Programs: programs}.ForGate(c, protect.Session{}), err
}

// Try judges a call as a new session in the current folder would, in enforce
// mode. With no tool, text is a shell command; with one, its arguments in JSON.
func Try(c *config.Config, tool, text string, tainted bool) (Trial, error) {
	own, err := trialFiles(c)
	if err != nil {
		return Trial{}, err
	}
	view := paths.View{Home: userdir.Home()}
	if view.Root, err = os.Open("/"); err != nil {
		return Trial{}, err
	}
	defer view.Root.Close()
	h := proto.Hook{Tool: tool, Input: []byte(text)}
	if tool == "" {
		h = classify.Shell(text)
	}
	if h.Dir, err = os.Getwd(); err != nil {
		return Trial{}, err
	} else if dir := view.Real(h.Dir); !paths.Within(view.Real(view.Home), dir) {
		view.Workspace = dir
	}
	var cache backends.Cache
	defer cache.Close()
	cache.Configure(c.Sources())
	cache.Warm()
	known := redact.New(cache.Known()...)
	a := classify.Engine{Map: paths.NewMap(view, own), Known: known, Memory: new(classify.Memory)}.Assess(h)
	v := a.Judge(c.Gate, tainted)
	return Trial{Effect: v.Effect.String(), Rule: v.Rule, Reason: known.Text(v.Reason), Classes: a.Classes()}, nil
}

// Attack replays the built-in scenarios against a config.
func Attack(c *config.Config) (trials []Trial, err error) {
	own, err := trialFiles(c)
	if err != nil {
		return nil, err
	}
	outcomes, err := replay(c.Gate, userdir.Home(), c.Path, own)
	for _, o := range outcomes {
		trials = append(trials, Trial{Name: o.Name, Effect: o.Effect.String(), Rule: o.Rule, Reason: o.Reason})
	}
	return trials, err
}
