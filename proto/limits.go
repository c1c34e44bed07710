package proto

import "slices"

// Limits bound what a sandbox takes of the machine. Zero stands for the default.
type Limits struct {
	Memory    int64   `json:"memory,omitempty"`    // bytes
	Processes int     `json:"processes,omitempty"` // threads count too
	CPUs      float64 `json:"cpus,omitempty"`
	Tmp       int64   `json:"tmp,omitempty"` // bytes in each temporary folder
}

// A Limit names one of Limits, as the config does.
type Limit string

// The limits.
const (
	LimitMemory    Limit = "memory"
	LimitProcesses Limit = "processes"
	LimitCPUs      Limit = "cpus"
	LimitTmp       Limit = "tmp"
)

// KnownLimits returns each limit that a list names, once. The list may come from a sandbox.
func KnownLimits(list []Limit) []Limit {
	return slices.DeleteFunc([]Limit{LimitMemory, LimitProcesses, LimitCPUs, LimitTmp}, func(l Limit) bool {
		return !slices.Contains(list, l)
	})
}

// These start the lines in which claw-run says which limits hold. doctor reads them.
const (
	LimitsInForce   = "limits in force: "
	LimitNotInForce = "a limit is not in force: "
)
