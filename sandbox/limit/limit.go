// Package limit sizes what a sandbox may take of the machine, and has a cgroup enforce that where the user has one.
package limit

import (
	"cmp"
	"fmt"
	"strconv"

	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// WithDefaults sizes the limits that are not set. They are to leave the machine usable, and not to get in the way of a build.
func WithDefaults(l proto.Limits) proto.Limits {
	var machine unix.Sysinfo_t
	_ = unix.Sysinfo(&machine)
	var tasks unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NPROC, &tasks)
	return sized(l, int64(machine.Totalram)*int64(machine.Unit), tasks.Cur)
}

func sized(l proto.Limits, memory int64, tasks uint64) proto.Limits {
	l.Memory = cmp.Or(l.Memory, memory/5*4)
	l.Tmp = cmp.Or(l.Tmp, l.Memory/2)
	l.Processes = cmp.Or(l.Processes, int(min(max(tasks/2, 1024), 16384)))
	return l
}

// Describe names a limit with its value.
func Describe(l proto.Limits, name proto.Limit) string {
	return string(name) + " " + map[proto.Limit]string{
		proto.LimitMemory:    size(l.Memory),
		proto.LimitProcesses: strconv.Itoa(l.Processes),
		proto.LimitCPUs:      strconv.FormatFloat(l.CPUs, 'f', -1, 64),
		proto.LimitTmp:       size(l.Tmp),
	}[name]
}

func size(bytes int64) string {
	value, units := float64(bytes)/1024, "KMGT"
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	return fmt.Sprintf("%.4g%ciB", value, units[0])
}
