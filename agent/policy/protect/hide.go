package protect

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/proto"
	"clawagent/sandbox/guard"

	"golang.org/x/sys/unix"
)

// Hidden lists the guards of a profile's hide list. A relative path counts in each of the workspaces.
func Hidden(patterns, workspaces []string) (guards []proto.Guard) {
	var paths []string
	for _, pattern := range patterns {
		if filepath.IsAbs(pattern) {
			paths = append(paths, pattern) // as a name, whether or not it exists
			paths = append(paths, expand("/", strings.Split(pattern[1:], "/"))...)
			continue
		}
		for _, workspace := range workspaces {
			if workspace != "" {
				paths = append(paths, expand(workspace, strings.Split(pattern, "/"))...)
			}
		}
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		guards = append(guards, proto.Guard{Path: path, What: guard.InHideList, Hide: true})
	}
	return guards
}

// expand returns what the parts of a pattern match below a folder. ** stands for any number of folders.
func expand(dir string, parts []string) (paths []string) {
	if len(parts) == 0 {
		return []string{dir}
	}
	part, rest := parts[0], parts[1:]
	if part == "**" {
		paths = expand(dir, rest)
	} else if _, err := os.Lstat(filepath.Join(dir, part)); err == nil {
		paths = expand(filepath.Join(dir, part), rest)
	} else if isLocked(dir, err) {
		return []string{dir}
	}
	if !strings.ContainsAny(part, `*?[\`) || part == "**" && len(rest) == 0 {
		return paths
	}
	entries, err := os.ReadDir(dir)
	if isLocked(dir, err) {
		return []string{dir}
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if part == "**" {
			if entry.IsDir() && entry.Name() != ".git" {
				paths = append(paths, expand(path, parts)...)
			}
		} else if matches, _ := filepath.Match(part, entry.Name()); matches {
			paths = append(paths, expand(path, rest)...)
		}
	}
	return paths
}

// isLocked reports whether a folder of the user's own cannot be searched. A session may have closed
// it in order to open it again after the next launch, so the whole folder is hidden.
func isLocked(dir string, err error) bool {
	var st unix.Stat_t
	return errors.Is(err, fs.ErrPermission) && unix.Stat(dir, &st) == nil && int(st.Uid) == os.Getuid()
}
