package jail

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"clawagent/internal/safefs"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/inherit"
	"clawagent/sandbox/mount"
)

// sees reports whether the sandbox, and each around it, has the host's file at a path, and may write to it.
func (j *Jail) sees(at string, host *os.File) (same, writable bool) {
	same, writable = j.root.Has(at, host)
	if !same || j.parent == nil {
		return same, writable
	}
	same, outerWritable := j.parent.sees(at, host)
	return same, writable && outerWritable
}

// asSeen keeps of the mounts what the sandbox has too.
func (j *Jail) asSeen(mounts []mount.Mount) (seen []mount.Mount) {
	for _, m := range mounts {
		same, writable := j.sees(m.At, m.Handle)
		if !same {
			_ = m.Handle.Close()
			continue
		}
		m.Write = m.Write && writable
		seen = append(seen, m)
	}
	return seen
}

// shareRepository gives tools what git needs beyond the workspace.
func (j *Jail) shareRepository(spec Spec) {
	host := inherit.Host{Workspace: spec.Workspace, Open: j.open, Shown: slices.Clone(j.open)}
	for _, path := range spec.Read {
		host.Shown = append(host.Shown, guard.Real(path))
	}
	r, _ := host.FindRepository()
	if r.Top != "" && !guard.WithinAny(r.Top, host.Shown) {
		j.share(r.Top, r.Top)
	}
	if r.Common != "" && !guard.WithinAny(r.Common, host.Open) {
		j.share(r.Common, r.Common)
		j.open = append(j.open, r.Common)
	}
}

func (j *Jail) mountPoints() (points []string, err error) {
	for ; j != nil && j.mountTable != nil; j = j.parent {
		j.mu.Lock()
		text, err := io.ReadAll(io.NewSectionReader(j.mountTable, 0, math.MaxInt64))
		j.mu.Unlock()
		if err != nil {
			return nil, fmt.Errorf("cannot tell what the sandbox hides: %w", err)
		}
		points = append(points, guard.MountPoints(guard.WithoutCovers(string(text)))...) // a jail gets its own
	}
	slices.Sort(points) // a folder comes before what it holds
	return slices.Compact(points), nil
}

// mirror adds to a call's mounts whatever else the sandbox has hidden or made read-only inside
// the folders that they share, such as by an option of the launcher. The caller releases opened.
func (j *Jail) mirror(c Call, mounts []mount.Mount) (all, opened []mount.Mount, err error) {
	points, err := j.mountPoints()
	if err != nil {
		return nil, nil, err
	}
	shared := slices.Concat(j.profileMounts(), j.shared)
	// The sandbox has a shim in place of each tool.
	programs := slices.Concat(j.binaries, c.Install.Files)
	for _, at := range points {
		under, _ := mount.Under(mounts, at)
		isUnder := func(m mount.Mount) bool { return m.Handle == under.Handle }
		if under.At == at || under.Ours || !slices.ContainsFunc(shared, isUnder) && !slices.ContainsFunc(opened, isUnder) {
			continue
		}
		source := guard.Move(at, under.At, under.Source)
		if j.group != nil && j.group.Replaces(source) {
			continue
		}
		isRuled := func(r guard.Rule) bool { return r.Effect == guard.Hide && guard.Within(source, r.Path) }
		host, err := safefs.Handle(source)
		if err != nil {
			continue
		}
		opened = append(opened, mount.Mount{Handle: host})
		same, writable := j.sees(at, host)
		switch {
		case slices.ContainsFunc(c.Rules, isRuled):
		case !same && !slices.ContainsFunc(programs, func(path string) bool { return guard.Within(path, source) }):
			mounts = mount.Sort(append(mounts, hiding(at, host)))
		case same && under.Write && !writable && !hasRule(c.Rules, source):
			mounts = mount.Sort(append(mounts, mount.Mount{At: at, Source: source, Handle: host}))
		}
	}
	return mounts, opened, nil
}

func hasRule(rules []guard.Rule, path string) bool {
	return slices.ContainsFunc(rules, func(r guard.Rule) bool { return r.Path == path && r.Effect != guard.Pin })
}

// hiding returns a mount that hides a file or folder.
func hiding(at string, host *os.File) mount.Mount {
	if info, err := host.Stat(); err == nil && info.IsDir() {
		return mount.EmptyAt(at)
	}
	return mount.Mount{Kind: mount.Closed, At: at}
}
