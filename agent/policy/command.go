package policy

import "clawagent/agent/audit"

// MaskCommand masks and cuts a command line, as the log does a tool's arguments.
func (r *Recorder) MaskCommand(words []string) []string {
	record := audit.Record{Args: words}
	r.clean(&record)
	return record.Args
}
