package protect

import (
	"os"
	"path/filepath"

	"clawagent/agent/config"
)

// askingFiles lists approvals.command's program, and the files among its arguments, such as a script.
func askingFiles(c *config.Config) (paths []string) {
	if c.Approvals.Command == nil {
		return nil
	}
	for i, word := range *c.Approvals.Command {
		info, err := os.Stat(word)
		if i == 0 || filepath.IsAbs(word) && err == nil && info.Mode().IsRegular() {
			paths = append(paths, word)
		}
	}
	return paths
}
