package hook

import (
	"time"

	"clawagent/agent/gate"
	"clawagent/agent/gate/classify"
	"clawagent/agent/gate/paths"
	"clawagent/proto"
	"clawagent/sandbox/worker"
)

// A request is all that the engine is told, in a worker that has a sandbox's root folder and nothing else.
type request struct {
	Hook            proto.Hook
	Home, Workspace string
	Memory          gate.Memory
	Listed          []string
	// Own are clawagent's files. The worker looks where they lead once for each value of AsOf.
	Own  []proto.Guard
	AsOf int64
}

// engineTimeout is far more than the largest call or result takes.
const engineTimeout = 30 * time.Second

// The engine's jobs.
var (
	assessJob = worker.Define("gate.assess", engineTimeout, func(r request) (*gate.Assessment, error) {
		return r.engine().Assess(r.Hook), nil
	})
	learnJob = worker.Define("gate.learn", engineTimeout, func(r request) (classify.Lesson, error) {
		return r.engine().Learn(r.Hook), nil
	})
)

// last is the worker's map. A worker does one job at a time.
var last struct {
	files *paths.Map
	asOf  int64
}

func (r request) engine() classify.Engine {
	if last.files == nil || last.asOf != r.AsOf {
		last.files = paths.NewMap(paths.Tree{Root: worker.Root(), Home: r.Home, Workspace: r.Workspace}, r.Own)
		last.asOf = r.AsOf
	}
	return classify.Engine{Map: last.files, Memory: r.Memory, Listed: r.Listed}
}
