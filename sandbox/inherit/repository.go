package inherit

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"clawagent/internal/gitconfig"
	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/worker"
)

// A Repository is the one that a workspace belongs to. The zero value is none.
type Repository struct {
	Top    string // the work tree, which is the workspace or a folder above it
	GitDir string
	Common string // what all work trees share; it holds GitDir
}

// FindRepository returns the workspace's repository, as far as no session can have chosen it.
// Where git would find more, it also returns a line that says what to grant.
func (h Host) FindRepository() (r Repository, note string) {
	if h.Workspace == "" {
		return r, ""
	}
	top := h.Workspace
	for !isPresent(top + "/.git") {
		top = filepath.Dir(top)
		if guard.Shared(top) { // a repository of dotfiles is no reason to show the home
			return r, ""
		}
	}
	r = Repository{Top: top, GitDir: top + "/.git", Common: top + "/.git"}
	if info, err := os.Lstat(r.GitDir); err != nil || !info.IsDir() {
		r.GitDir = pointer(top+"/.git", "gitdir: ")
		r.Common = h.commonDir(top, r.GitDir)
	}
	switch {
	case r.Common == "" || guard.WithinAny(r.Common, h.Hidden):
		return Repository{}, "git will not work: " + quote(top+"/.git") + " leads to a repository that does not " +
			"point back; if that is yours, add it to the profile's write, or after a move run `git worktree repair`"
	case top != h.Workspace && !guard.WithinAny(top, h.Shown) && !r.tracks(h.Workspace):
		// Or a session could reach the repository around its own by deleting its .git.
		return Repository{}, "git will not work: the repository in " + quote(top) + " tracks nothing in this " +
			"folder; run `git add` on a file here, or pass that folder as --workspace"
	}
	return r, ""
}

func quote(path string) string { return strconv.Quote(userdir.Abbreviate(path)) }

func isPresent(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// pointer returns where one of git's one-line files leads, or a link that stands for one.
func pointer(file, prefix string) string {
	target, ok := strings.CutPrefix(strings.TrimRight(read(file), "\r\n"), prefix)
	if !ok || target == "" {
		return guard.Real(file)
	}
	return resolve(filepath.Dir(file), target)
}

func resolve(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	return filepath.Clean(guard.Real(path))
}

// commonDir returns the folder that git needs for a work tree whose .git leads to gitDir.
// A session can rewrite that, so the other end has to name the work tree too.
func (h Host) commonDir(top, gitDir string) string {
	// Not from the file commondir, which a session in this work tree can write.
	common := filepath.Dir(filepath.Dir(gitDir))
	linked := filepath.Base(filepath.Dir(gitDir)) == "worktrees" && exists(common+"/objects") && exists(common+"/HEAD")
	if !linked {
		common = gitDir
	}
	switch {
	case guard.WithinAny(common, h.Shown):
		return common
	case h.isOpen(gitDir) || guard.Shared(common) || !exists(gitDir+"/HEAD"):
		return ""
	case linked:
		// Not through a link at .git, which could lead to another work tree's.
		named := strings.TrimRight(read(gitDir+"/gitdir"), "\r\n")
		if named != "" && resolve(gitDir, filepath.Dir(named)) == top {
			return common
		}
	default: // a submodule's
		named, _ := Repository{}.git([]string{gitDir}, "config", "--file", gitDir+"/config", "-z", "--get", "core.worktree")
		if len(named) == 1 && resolve(gitDir, named[0]) == top {
			return common
		}
	}
	return ""
}

// gitTimeout is for a repository in which a session has left a pipe where git expects a file.
const gitTimeout = 10 * time.Second

// A gitCall is a command that only reads.
type gitCall struct {
	Repository
	Args []string
}

// run returns the command's records. The repository is hostile, so all by which its config could start a program is turned off.
func (c gitCall) run() ([]string, error) {
	program, err := gitconfig.Program()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, append([]string{"-c", "core.fsmonitor=false"}, c.Args...)...)
	cmd.Dir = cmp.Or(c.Top, "/")
	cmd.Env = append(os.Environ(), "GIT_DIR="+cmp.Or(c.GitDir, os.DevNull), "GIT_WORK_TREE="+cmd.Dir,
		"GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", "GIT_OPTIONAL_LOCKS=0", "GIT_LITERAL_PATHSPECS=1")
	output, err := cmd.Output()
	if err != nil || len(output) == 0 {
		return nil, err
	}
	return strings.Split(string(bytes.TrimSuffix(output, []byte{0})), "\x00"), nil
}

var gitJob = worker.Define("inherit.git", 2*gitTimeout, gitCall.run)

// git runs a command in a worker that can read the repository and some more files.
func (r Repository) git(more []string, args ...string) ([]string, error) {
	shown := slices.DeleteFunc(append(more, r.Top, r.Common), func(path string) bool { return path == "" })
	return gitJob.Once(worker.Spec{Read: shown}, gitCall{r, args})
}

// tracks reports whether the index has a file of the repository's own in a folder.
func (r Repository) tracks(dir string) bool {
	entries, _ := r.git(nil, "ls-files", "-z", "--stage", "--", dir)
	return slices.ContainsFunc(entries, func(entry string) bool { return !strings.HasPrefix(entry, submoduleMode) })
}

const submoduleMode = "160000"

// Tracked returns those of the paths that the index has, or has files in.
func (r Repository) Tracked(paths []string) (tracked []string) {
	names, _ := r.git(nil, append([]string{"ls-files", "-z", "--"}, paths...)...)
	for _, path := range paths {
		if slices.ContainsFunc(names, func(name string) bool { return guard.Within(r.Top+"/"+name, path) }) {
			tracked = append(tracked, path)
		}
	}
	return tracked
}

// Worktrees returns the folder of each linked work tree, by its own folder in Common.
func (r Repository) Worktrees() map[string]string {
	trees := map[string]string{}
	if r.Common == "" {
		return trees
	}
	for _, own := range glob(r.Common, "worktrees/*") {
		if named := strings.TrimRight(read(own+"/gitdir"), "\r\n"); named != "" && guard.Real(own) == own {
			trees[own] = resolve(own, filepath.Dir(named))
		}
	}
	return trees
}

// Borrowed returns a line about the objects that the repository takes from one that is out of sight, if it does.
func (r Repository) Borrowed(h Host) string {
	for line := range strings.Lines(read(r.Common + "/objects/info/alternates")) {
		dir := resolve(r.Common+"/objects", strings.TrimSpace(line))
		if exists(dir) && !guard.WithinAny(dir, h.Shown) {
			return "git will miss the objects that it borrows from " + quote(dir) +
				"; if that is yours, add it to the profile's read"
		}
	}
	return ""
}
