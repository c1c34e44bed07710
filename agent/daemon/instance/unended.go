package instance

import (
	"os"

	"clawagent/agent/config"
)

// Each session whose end is not yet on record has an empty file here. Unlike its saved state,
// that is there from the start, and outlasts its claw-run and a reboot.
func unendedDir() string { return config.StateDir() + "/unended" }

// NoteOpen says that a session's end is owed to the log.
func NoteOpen(id string) {
	_ = os.Mkdir(unendedDir(), 0o700)
	_ = os.WriteFile(unendedDir()+"/"+id, nil, 0o600)
}

// NoteEnd undoes NoteOpen.
func NoteEnd(id string) { _ = os.Remove(unendedDir() + "/" + id) }

// Unended lists the sessions whose end is not on record.
func Unended() (ids []string) {
	files, _ := os.ReadDir(unendedDir())
	for _, file := range files {
		ids = append(ids, file.Name())
	}
	return ids
}
