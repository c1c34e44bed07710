package sandbox

import (
	"slices"

	"clawagent/sandbox/guard"
)

// SetTool opens the paths of a tool that a person has given to the running session, in place of any that it had.
func (j *Jail) SetTool(tool string, paths Paths) error {
	open := j.writable()
	for _, path := range paths.Write {
		open = append(open, guard.Real(path))
	}
	held, err := holdAll(paths.Read, paths.Write, open)
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.open = open
	j.retired = append(j.retired, j.tools[tool]...)
	j.tools[tool] = held
	return nil
}

// writable returns the host folders that the session or its tools can write to.
func (j *Jail) writable() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.open)
}
