package sandbox

import (
	"slices"
	"strconv"

	"clawagent/proto"
	"clawagent/sandbox/guard"

	"golang.org/x/sys/unix"
)

// Narrow takes from later calls all of the profile's and the tools' paths that are not listed. It adds none.
func (j *Jail) Narrow(profile Paths, tools map[string]Paths) {
	j.spares.dropAll() // no call could use them now
	j.mu.Lock()
	defer j.mu.Unlock()
	j.retired = append(j.retired, j.profile...)
	j.profile = narrowed(j.profile, profile)
	for tool, held := range j.tools {
		j.retired = append(j.retired, held...)
		j.tools[tool] = narrowed(held, tools[tool])
	}
}

func (j *Jail) profileMounts() []mount {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.profile
}

// narrowed returns new mounts for those of the paths that lie within held ones. It
// follows no link below a held folder, where a session may have put one.
func narrowed(held []mount, paths Paths) []mount {
	var mounts []mount
	for i, path := range slices.Concat(paths.Read, paths.Write) {
		at := throughHome(path)
		write := i >= len(paths.Read)
		for _, outer := range held {
			if !guard.Within(at, outer.at) || write && !outer.write {
				continue
			}
			if m, err := outer.part(at); err == nil {
				m.write = write
				mounts = append(mounts, m)
				break
			}
		}
	}
	return mounts
}

// part returns a mount of a path that m shows.
func (m mount) part(at string) (part mount, err error) {
	part = mount{at: at, source: guard.Move(at, m.at, m.source)}
	if at == m.at { // which may be a file
		part.file, err = openPath(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(proto.Descriptor(m.file)), 0)
	} else {
		const inside = unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS
		part.file, err = openPath(proto.Descriptor(m.file), guard.Move(at, m.at, "."), inside)
	}
	return part, err
}
