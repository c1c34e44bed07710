package home

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"clawagent/internal/atomicfile"
	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/inherit"

	"golang.org/x/sys/unix"
)

// A note says which project a folder belongs to. It is written before any session has had the folder,
// and from then on its .git has no say.
type note struct {
	Project  string `json:"project"`
	Identity string `json:"identity"` // tells the folder from a later one of its name
}

func notePath(dir string) string { return dataDir() + "/workspaces/" + digest(dir) + ".json" }

// identify returns "" if there is no such folder. A session cannot change the result for its workspace, which is a mount point.
func identify(dir string) string {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_INO|unix.STATX_BTIME, &st) != nil {
		return ""
	}
	return fmt.Sprintf("%d %d.%d", st.Ino, st.Btime.Sec, st.Btime.Nsec)
}

// recall returns the project that is on record for a folder, or "".
func recall(dir string) (string, error) {
	var n note
	text, err := os.ReadFile(notePath(dir))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case json.Unmarshal(text, &n) != nil:
		return "", fmt.Errorf("%s is damaged; remove it", notePath(dir))
	case n.Identity != identify(dir):
		return "", nil
	}
	return n.Project, nil
}

func remember(dir, project string) error {
	text, _ := json.Marshal(note{Project: project, Identity: identify(dir)})
	return atomicfile.Write(notePath(dir), text)
}

// projectOf returns the folder of a workspace's repository, which its work trees share, or else the workspace itself.
func projectOf(workspace string) (string, error) {
	if workspace == "" || guard.Within(guard.Real(userdir.Home()), workspace) {
		return "", nil
	}
	project, err := recall(workspace)
	if project != "" || err != nil {
		return project, err
	}
	if project, err = discover(workspace); err != nil {
		return "", err
	}
	return project, remember(workspace, project)
}

// discover is for a workspace that is new. It believes a .git only where the repository names that work tree too.
func discover(workspace string) (string, error) {
	r, _ := inherit.Host{Workspace: workspace, Open: []string{workspace}}.FindRepository()
	if r.Top == "" {
		return workspace, nil
	}
	// A session in a folder on the way up may have changed or removed a .git there.
	for dir := filepath.Dir(workspace); guard.Within(dir, r.Top); dir = filepath.Dir(dir) {
		if project, err := recall(dir); project != "" || err != nil {
			return project, err
		}
	}
	project := strings.TrimSuffix(r.Common, "/.git")
	if r.Top == workspace {
		return project, nil
	}
	return project, remember(r.Top, project)
}

// Serves reports whether the home is that of a folder, by the records alone.
func (h Home) Serves(dir string) bool {
	project, _ := recall(dir)
	return h.Project != "" && (h.Project == dir || h.Project == project)
}
