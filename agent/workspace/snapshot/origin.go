package snapshot

// This file finds out when a change was made, and whether its file came from elsewhere.

import (
	"path/filepath"
	"strings"

	"clawagent/internal/safefs"
	"clawagent/internal/sys"
	"clawagent/sandbox/guard"

	"golang.org/x/sys/unix"
)

// fileTime returns the time by the clock that stamps files, which lags a little.
func fileTime() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now)
	return now.Nano()
}

func statx(path string) (st unix.Statx_t, err error) {
	dir, err := safefs.Handle(filepath.Dir(path))
	if err != nil {
		return st, err
	}
	defer dir.Close()
	err = unix.Statx(sys.Descriptor(dir), filepath.Base(path), unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &st)
	return st, err
}

func nanoseconds(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }

// An identity tells a folder from another at the same path. An inode's number alone is soon used again.
type identity struct {
	Inode uint64
	Born  int64 // zero where the file system does not say
}

func identify(path string) identity {
	st, _ := statx(path)
	return identity{st.Ino, nanoseconds(st.Btime)}
}

// date marks the changes that may have been made after a time.
func (all Changes) date(workspace string, before, after *manifest, until int64) {
	late := func(stamp safefs.Stamp) bool { return stamp.Ctime+coarseness(stamp.Ctime) > until }
	for i := range all {
		c := &all[i]
		// A deletion shows only in the time of the nearest folder that is left.
		stamp, err := safefs.Lstat(workspace + "/" + c.Path)
		for dir := c.Path; err != nil && dir != "."; {
			dir = filepath.Dir(dir)
			stamp, err = safefs.Lstat(filepath.Join(workspace, dir))
		}
		c.Undated = err != nil || late(stamp)
		// Moving a folder leaves the times in it as they were.
		for dir := filepath.Dir(c.Path); dir != "." && !c.Undated; dir = filepath.Dir(dir) {
			if before.at(dir).Inode != after.at(dir).Inode {
				stamp, _ = safefs.Lstat(workspace + "/" + dir)
				c.Undated = late(stamp)
			}
		}
	}
}

func (m *manifest) at(path string) Entry {
	folder, name := filepath.Split(path)
	return find(m.Folders[strings.TrimSuffix(folder, "/")], name)
}

// findMoves marks what is older than the session, and so was moved to where it is now.
func (all Changes) findMoves(workspace string, before *manifest, started int64) {
	var origins map[uint64]Change
	var above []*Change // the moved folders around a change
	for i := range all {
		c := &all[i]
		for len(above) > 0 && !within(c.Path, above[len(above)-1].Path) {
			above = above[:len(above)-1]
		}
		if c.After.Mode == 0 || c.After.Inode == c.Before.Inode {
			continue
		}
		st, err := statx(workspace + "/" + c.Path)
		born := nanoseconds(st.Btime)
		if st.Mask&unix.STATX_BTIME == 0 {
			born = nanoseconds(st.Mtime)
		}
		if err != nil || born+coarseness(born) >= started || !c.After.Mode.IsDir() && st.Nlink > 1 {
			continue
		}
		if origins == nil {
			origins = before.byInode()
		}
		origin := origins[c.After.Inode]
		c.From, c.Only = origin.Path, origin.Path == "" || origin.Before.Left != ""
		for _, folder := range above {
			folder.Only = folder.Only || c.Only
		}
		if c.After.Mode.IsDir() {
			above = append(above, c)
		}
	}
}

func (m *manifest) byInode() map[uint64]Change {
	found := map[uint64]Change{}
	for folder, entries := range m.Folders {
		for _, e := range entries {
			found[e.Inode] = Change{Path: join(folder, e.Name), Before: e}
		}
	}
	return found
}

func within(path, folder string) bool { return guard.Within("/"+path, "/"+folder) }
