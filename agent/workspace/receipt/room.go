package receipt

import (
	"slices"
	"time"

	"clawagent/agent/workspace/snapshot"
)

// Snapshots returns the folder of all snapshots, and when the oldest was taken. That is zero if there is none.
func (store *Store) Snapshots() (dir string, oldest time.Time) {
	return store.snapshots.Dir, store.snapshots.Oldest()
}

// PruneSnapshots removes those of finished sessions that are older than age.
func (store *Store) PruneSnapshots(age time.Duration) error {
	return store.snapshots.Prune(age, snapshot.KeepBytes, func(id string) bool {
		return slices.ContainsFunc(store.folders(), func(f folder) bool { return f.id() == id && f.isOpen() })
	})
}
