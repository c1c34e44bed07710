package inherit

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/internal/atomicfile"
	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"
)

// built are the names of folders that git ignores and that a build in another folder may need.
var built = []string{"node_modules", ".venv", "venv", "vendor", "dist", "build", "target", "__pycache__", ".yarn"}

// Unversioned lists what the work tree holds beside the workspace that is not in the repository, such as .env files.
func (r Repository) Unversioned(h Host) (paths []string, err error) {
	names, err := r.git(nil, "ls-files", "-z", "--others", "--directory", "--no-empty-directory")
	if err != nil {
		return nil, err
	}
	record := fmt.Sprintf("%s/clawagent/unversioned/%x", userdir.State(), sha256.Sum256([]byte(h.Workspace)))
	forged, err := r.listedButUnread(h, strings.Split(read(record), "\x00"))
	if err != nil {
		return nil, err
	}
	for _, name := range append(names, forged...) {
		path := filepath.Join(r.Top, name)
		info, err := os.Lstat(path)
		switch {
		case err != nil, info.Mode()&os.ModeSymlink != 0:
		case guard.WithinAny(path, h.Shown), guard.Within(h.Workspace, path), guard.Within(r.Common, path):
		case info.IsDir() && slices.Contains(built, info.Name()):
			paths = append(paths, glob(path, ".env*")...)
		default:
			paths = append(paths, path)
		}
	}
	return paths, remember(record, strings.Join(paths, "\x00"))
}

// remember keeps what is hidden where no session can change it, for the next launch.
func remember(record, hidden string) error {
	if read(record) == hidden {
		return nil
	}
	return atomicfile.Write(record, []byte(hidden))
}

// listedButUnread returns the files that are ignored or were hidden, and that the index names without holding what
// is in them. A session can put any name in the index, but not the hash of a file that it has never read.
func (r Repository) listedButUnread(h Host, hidden []string) (names []string, err error) {
	list := []string{"ls-files", "-z", "--stage", "--cached"}
	ignored := append(slices.Clip(list), "--ignored", "--exclude-per-directory=.gitignore")
	var shown []string
	if global := guard.Real(h.GitSettings(r).file(excludesKey)); exists(global) {
		shown = []string{global}
		ignored = append(ignored, "--exclude-from="+global)
	}
	entries, err := r.git(shown, ignored...)
	hidden = slices.DeleteFunc(hidden, func(path string) bool { return !strings.HasPrefix(path, r.Top+"/") })
	if err == nil && len(hidden) > 0 {
		list = append(list, "--")
		for _, path := range hidden {
			list = append(list, strings.TrimPrefix(path, r.Top+"/"))
		}
		var more []string
		more, err = r.git(nil, list...)
		entries = append(entries, more...)
	}
	for _, entry := range entries {
		fields, name, _ := strings.Cut(entry, "\t")
		if !strings.Contains(fields, " "+blobID(filepath.Join(r.Top, name))+" ") && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, err
}

func blobID(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return "none"
	}
	content, _ := os.ReadFile(path)
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
}
