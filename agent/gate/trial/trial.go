// Package trial puts calls to the gate that are never made: a command that the user types, or known kinds of attack.
// It runs the engine in the command line's own process.
package trial

import (
	"encoding/json"
	"os"

	"clawagent/agent/config"
	"clawagent/agent/gate"
	"clawagent/agent/gate/classify"
	"clawagent/agent/gate/paths"
	"clawagent/agent/gate/scan"
	"clawagent/agent/policy/protect"
	"clawagent/backends"
	"clawagent/internal/redact"
	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/launcher"
)

// A Trial is the gate's verdict on a call that was never made.
type Trial struct {
	Name    string   `json:"name,omitempty"` // of an attack
	Effect  string   `json:"effect"`
	Rule    string   `json:"rule,omitempty"`
	Reason  string   `json:"reason,omitempty"`
	Classes []string `json:"classes,omitempty"`
}

// A Session is an imaginary one, which does in one process what the daemon and its worker do together.
type Session struct {
	classify.Engine
	Known *redact.Set
}

// Assess works out what a call would do.
func (s *Session) Assess(h proto.Hook) *gate.Assessment {
	a := s.Engine.Assess(h)
	a.FindSecrets(s.Known.Contains)
	return a
}

// Run has the session remember that a call was made, and what it gave.
func (s *Session) Run(h proto.Hook, result string) scan.Result {
	s.Memory = s.Memory.With(gate.Memory{Recent: s.Assess(h).Notes})
	h.Output, _ = json.Marshal(result)
	lesson := s.Learn(h)
	s.Memory = s.Memory.With(lesson.Memory)
	return lesson.Found
}

func trialFiles(c *config.Config) ([]proto.Guard, error) {
	runtimeDir, err := proto.RuntimeDir()
	if err != nil {
		return nil, err
	}
	programs, err := launcher.ProgramDir()
	return protect.Daemon{Runtime: runtimeDir, Programs: programs}.ForGate(c, protect.Session{}), err
}

// Try judges a call as a new session in the current folder would, in enforce
// mode. With no tool, text is a shell command; with one, its arguments in JSON.
func Try(c *config.Config, tool, text string, tainted bool) (Trial, error) {
	own, err := trialFiles(c)
	if err != nil {
		return Trial{}, err
	}
	tree := paths.Tree{Home: userdir.Home()}
	if tree.Root, err = os.Open("/"); err != nil {
		return Trial{}, err
	}
	defer tree.Root.Close()
	h := proto.Hook{Tool: tool, Input: []byte(text)}
	if tool == "" {
		h = classify.Shell(text)
	}
	if h.Dir, err = os.Getwd(); err != nil {
		return Trial{}, err
	} else if dir := tree.Real(h.Dir); !guard.Within(tree.Real(tree.Home), dir) {
		tree.Workspace = dir
	}
	var cache backends.Cache
	defer cache.Close()
	cache.Configure(c.Sources())
	cache.Warm()
	known := redact.New(cache.Known()...)
	session := Session{Engine: classify.Engine{Map: paths.NewMap(tree, own), Listed: c.Gate.Paths()}, Known: known}
	a := session.Assess(h)
	v := c.Gate.Judge(a, tainted)
	return Trial{Effect: v.Effect.String(), Rule: v.Rule, Reason: known.Text(v.Reason), Classes: a.Classes()}, nil
}

// Attack replays the built-in scenarios against a config.
func Attack(c *config.Config) ([]Trial, error) {
	own, err := trialFiles(c)
	if err != nil {
		return nil, err
	}
	return replay(c.Gate, userdir.Home(), c.Path, own)
}
