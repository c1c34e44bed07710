package config

import (
	"cmp"

	"clawagent/proto"
)

// Limits bound what a session's sandbox takes of the machine. One that is left out is sized from the machine.
type Limits struct {
	Memory    Size    `yaml:"memory" reload:"fixed"`
	Processes int     `yaml:"processes" reload:"fixed"`
	CPUs      float64 `yaml:"cpus" reload:"fixed"`
	Tmp       Size    `yaml:"tmp" reload:"fixed"`
}

// check refuses a limit under which no command could start.
func (l Limits) check(d *decoder, key string) {
	within := func(name proto.Limit, ok bool, bounds string) {
		if at := key + "." + string(name); d.has(at) && !ok {
			d.fail(at, "must be %s; leave it out for the default", bounds)
		}
	}
	within(proto.LimitMemory, l.Memory >= 16<<20, "16MiB or more")
	within(proto.LimitProcesses, l.Processes >= 16 && l.Processes <= 1<<22, "from 16 to 4194304")
	within(proto.LimitCPUs, l.CPUs >= 0.01 && l.CPUs <= 1<<16, "from 0.01 to 65536")
	within(proto.LimitTmp, l.Tmp >= 64<<10, "64KiB or more")
}

// over returns l with what it leaves out taken from base.
func (l Limits) over(base Limits) Limits {
	return Limits{cmp.Or(l.Memory, base.Memory), cmp.Or(l.Processes, base.Processes), cmp.Or(l.CPUs, base.CPUs), cmp.Or(l.Tmp, base.Tmp)}
}

// ForSandbox returns the limits as claw-run takes them.
func (l Limits) ForSandbox() proto.Limits {
	return proto.Limits{Memory: int64(l.Memory), Processes: l.Processes, CPUs: l.CPUs, Tmp: int64(l.Tmp)}
}
