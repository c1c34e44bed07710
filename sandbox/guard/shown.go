package guard

import (
	"slices"
	"strings"
)

// ShownAt returns the paths at which a sandbox shows a target with no other mount in the way, given its mountinfo.
func (t Target) ShownAt(mountinfo string) (paths []string) {
	all := parseMounts(mountinfo)
	for i, m := range all {
		if m.device != t.Device || !Within(t.Inner, m.root) {
			continue
		}
		path := Move(t.Inner, m.root, m.point)
		if !slices.ContainsFunc(all[i+1:], func(later mount) bool { return later.point != "/" && Within(path, later.point) }) {
			paths = append(paths, path)
		}
	}
	return paths
}

// CoverName starts the name of each file that is mounted as a stand-in for another.
const CoverName = "clawagent-cover-"

// WithoutCovers takes those mounts out of a mountinfo.
func WithoutCovers(mountinfo string) string {
	lines := slices.Collect(strings.Lines(mountinfo))
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool {
		return slices.ContainsFunc(parseMounts(line), func(m mount) bool { return strings.Contains(m.root, "/"+CoverName) })
	}), "")
}
