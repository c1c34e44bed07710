package hold

import (
	"path/filepath"
	"strings"

	"clawagent/internal/safefs"
)

// pointedTo returns where a .git file or link leads, or "".
func pointedTo(pointer string) string {
	target, err := safefs.Readlink(pointer)
	if err != nil {
		text, _ := safefs.ReadFile(pointer, 4<<10)
		line, ok := strings.CutPrefix(string(text), "gitdir: ")
		if !ok {
			return ""
		}
		target = strings.TrimRight(line, "\r\n")
	}
	if !filepath.IsAbs(target) {
		target = filepath.Dir(pointer) + "/" + target
	}
	// Not cleaned first: ".." after a link leads elsewhere than it seems to.
	return leadsTo(target)
}

// leadsTo follows the links in a path as far as it exists. A worker cannot see what lies outside its folders,
// but can tell that a path goes there. The result is "" if that depends on who looks, as in /proc/self/cwd.
func leadsTo(path string) string {
	at := "/"
	for rest, links := path, 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(at, name)
		target, err := safefs.Readlink(next)
		switch {
		case next == "/proc" || links > 40:
			return ""
		case err != nil:
			at = next
		case filepath.IsAbs(target):
			at = "/"
			fallthrough
		default:
			rest = target + "/" + rest
			links++
		}
	}
	return at
}

// repositoryOf returns the top of the work tree that a folder is in, and its git folder.
func repositoryOf(folder string) (top, gitDir string) {
	for top = folder; filepath.Dir(top) != top && top != ""; top = filepath.Dir(top) {
		stamp, err := safefs.Lstat(top + "/.git")
		if stamp.Mode.IsDir() {
			return top, top + "/.git"
		} else if err == nil {
			return top, pointedTo(top + "/.git")
		}
	}
	return "", ""
}

// commonDir returns the folder with the hooks and config of a workspace's repository, which may lie outside it.
func commonDir(workspace string) string {
	_, gitDir := repositoryOf(workspace)
	if _, err := safefs.Lstat(gitDir + "/HEAD"); gitDir == "" || err != nil {
		return ""
	}
	if parent := filepath.Dir(gitDir); filepath.Base(parent) == "worktrees" {
		return filepath.Dir(parent)
	}
	return gitDir
}

// Head returns a text that changes when a commit is made or another branch is checked out.
func Head(workspace string) string {
	_, gitDir := repositoryOf(workspace)
	if gitDir == "" {
		return ""
	}
	head, _ := safefs.ReadFile(gitDir+"/HEAD", 4<<10)
	ref, _ := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: ")
	commit, _ := safefs.ReadFile(commonDir(workspace)+filepath.Clean("/"+ref), 4<<10)
	return string(head) + string(commit)
}

// Pointer returns the .git file by which git finds a workspace's repository, if that lies above the workspace.
func Pointer(workspace string) []string {
	if top, gitDir := repositoryOf(workspace); top != workspace && gitDir != top+"/.git" && top != "" {
		return []string{top + "/.git"}
	}
	return nil
}
