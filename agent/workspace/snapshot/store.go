package snapshot

import (
	"crypto/sha256"
	"fmt"
	"os"

	"clawagent/agent/workspace/blob"
	"clawagent/agent/workspace/history"
	"clawagent/agent/workspace/stored"

	"golang.org/x/sys/unix"
)

const (
	manifestFormat stored.Format[manifest] = "clawagent-manifest 1"
	changesFormat  stored.Format[Changes]  = "clawagent-changes 1"
	courseFormat   stored.Format[course]   = "clawagent-history 1"
)

// A Store is the folder of all snapshots. Its lists name the blobs, which they share.
type Store struct {
	Dir          string
	Own          []string // folders that no snapshot enters
	Hidden       []string // what the session could not see, and so is passed over
	GlobalIgnore string   // the user's own ignore rules
	// Until is when the session was last known to run, in nanoseconds. It is zero while it does, or has only just ended.
	Until int64
}

// The kinds of list, as the ends of their names.
const (
	beforeList  = ".before"  // the manifest of a session that has not finished
	changesList = ".changes" // the Changes of one that has
	lastList    = ".last"    // the latest manifest of a workspace
	historyList = ".history" // the course of a session or an undo, or the latest record of a repository
)

func (s Store) blobs() blob.Store            { return blob.Store(s.Dir + "/blobs") }
func (s Store) lists() string                { return s.Dir + "/lists/" }
func (s Store) beforePath(id string) string  { return s.lists() + id + beforeList }
func (s Store) changesPath(id string) string { return s.lists() + id + changesList }
func (s Store) historyPath(id string) string { return s.lists() + id + historyList }

func (s Store) history() history.Store {
	return history.Store{Blobs: s.blobs(), Scratch: s.Dir + "/scratch"}
}

func (s Store) lastPath(workspace string) string {
	return fmt.Sprintf("%s%x%s", s.lists(), sha256.Sum256([]byte(workspace)), lastList)
}

// remember makes a manifest the workspace's latest. If that fails, the next snapshot only takes longer.
func (s Store) remember(workspace, path string) {
	_ = os.Remove(s.lastPath(workspace))
	_ = os.Link(path, s.lastPath(workspace))
}

// lock keeps pruning away from blobs that no list names yet.
func (s Store) lock(how int) (unlock func(), err error) {
	if err := os.MkdirAll(s.lists(), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(s.Dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), how); err != nil {
		_ = dir.Close()
		return nil, err
	}
	return func() { _ = dir.Close() }, nil
}
