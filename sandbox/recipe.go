package sandbox

import (
	"slices"

	"clawagent/sandbox/guard"

	"golang.org/x/sys/unix"
)

// A recipe is all that a jail depends on. Most tools are in the system's
// folders and have no paths of their own, and so have the same recipe.
type recipe struct {
	jail     *Jail
	mounts   []mount
	rules    []guard.Rule
	hostNet  bool
	confined bool
	// A file that was replaced on the host has lost the mount that hid or showed it.
	files []fileID
}

// A fileID has the time of birth because a new file may get the number of the one that it replaces.
type fileID struct {
	inode uint64
	born  unix.StatxTimestamp
	// changed tells of a file that was unlinked and then linked again. A folder cannot be, and has none.
	changed unix.StatxTimestamp
}

func idOf(path string) fileID {
	var st unix.Statx_t
	const wanted = unix.STATX_TYPE | unix.STATX_INO | unix.STATX_BTIME | unix.STATX_CTIME
	_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, wanted, &st)
	id := fileID{inode: st.Ino, born: st.Btime}
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		id.changed = st.Ctime
	}
	return id
}

func (j *Jail) recipeFor(c Call) recipe {
	if c.Dir != "" {
		return recipe{}
	}
	mounts := base(c.HostNet, j.mounts(c.Tool, c.Install)...)
	r := recipe{jail: j, mounts: mounts, rules: c.Rules, hostNet: c.HostNet, confined: true}
	for _, rule := range c.Rules {
		r.files = append(r.files, idOf(rule.Path))
	}
	for _, m := range mounts {
		if m.file == nil && m.source != "" {
			r.files = append(r.files, idOf(m.source))
		}
	}
	return r
}

// sameKind reports whether two recipes are equal but for their files.
func (r recipe) sameKind(other recipe) bool {
	return r.confined == other.confined && r.hostNet == other.hostNet &&
		slices.Equal(r.rules, other.rules) && slices.EqualFunc(r.mounts, other.mounts, sameMount)
}

func sameMount(a, b mount) bool {
	return a.at == b.at && a.file == b.file && a.text == b.text && a.write == b.write && slices.Equal(a.args, b.args)
}
