package guard

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"clawagent/internal/sys"
)

// A Target is a rule with its path given within its file system, so that
// it can be found under whatever name a sandbox mounts it.
type Target struct {
	Rule
	Device string
	Inner  string
}

type mount struct {
	id                  uint64
	device, root, point string
}

func mounts() ([]mount, error) {
	text, err := os.ReadFile("/proc/self/mountinfo")
	return parseMounts(string(text)), err
}

// MountPoints returns those in the text of a process's mountinfo.
func MountPoints(mountinfo string) (points []string) {
	for _, m := range parseMounts(mountinfo) {
		points = append(points, m.point)
	}
	return points
}

func parseMounts(mountinfo string) (all []mount) {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(mountinfo) {
		if f := strings.SplitN(line, " ", 6); len(f) == 6 {
			id, _ := strconv.ParseUint(f[0], 10, 64)
			all = append(all, mount{id, f[2], unescape.Replace(f[3]), unescape.Replace(f[4])})
		}
	}
	return all
}

// Locate is called outside the sandbox, to prepare Check.
func Locate(rules []Rule) ([]Target, error) {
	all, err := mounts()
	if err != nil {
		return nil, err
	}
	var targets []Target
	for _, r := range rules {
		id := sys.MountID(r.Path)
		if i := slices.IndexFunc(all, func(m mount) bool { return m.id == id }); i >= 0 {
			targets = append(targets, Target{r, all[i].device, Move(r.Path, all[i].point, all[i].root)})
		} else if id != 0 {
			return nil, fmt.Errorf("cannot tell which mount holds %s (%s)", r.What, r.Path)
		}
	}
	return targets, nil
}

// Check is called inside the sandbox. It returns an error that names the first
// target left exposed by any mount, other than those at the points in ours.
func Check(targets []Target, ours []string) error {
	all, err := mounts()
	if err != nil {
		return fmt.Errorf("the sandbox cannot be checked without /proc: %w", err)
	}
	// Strongest first: a folder above a secret matters less than the secret.
	targets = slices.Clone(targets)
	slices.SortStableFunc(targets, func(a, b Target) int { return int(b.Effect - a.Effect) })
	for _, t := range targets {
		for _, m := range all {
			var path string
			switch {
			case m.device != t.Device:
				continue
			case Within(t.Inner, m.root):
				path = Move(t.Inner, m.root, m.point)
			case t.Effect >= ReadOnly && Within(m.root, t.Inner) && !m.partOf(ours, all):
				path = m.point
			default:
				continue
			}
			if sys.MountID(path) != m.id {
				continue // covered by another mount
			}
			if flaw := t.flaw(path, path == m.point); flaw != "" {
				return fmt.Errorf("the sandbox %s %s (%s, at %s inside); remove the option or mount that exposes it",
					flaw, t.What, t.Path, path)
			}
		}
	}
	return nil
}

// partOf reports whether m shows nothing but part of what is mounted at one of the points.
func (m mount) partOf(points []string, all []mount) bool {
	return slices.ContainsFunc(all, func(whole mount) bool {
		return slices.Contains(points, whole.point) && whole.device == m.device && Within(m.root, whole.root)
	})
}

func (t Target) flaw(path string, mounted bool) string {
	switch {
	case t.Effect == Hide:
		return "can reach"
	case t.Effect != Pin && (writable(path) || owned(path)):
		return "can change"
	case !mounted && renamable(path):
		return "can rename"
	}
	return ""
}

// Names returns each path at which a target may show in a sandbox, given the text of its mountinfo.
func (t Target) Names(mountinfo string) (names []string) {
	for _, m := range parseMounts(mountinfo) {
		if m.device == t.Device && Within(t.Inner, m.root) {
			names = append(names, Move(t.Inner, m.root, m.point))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
