package snapshot

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"clawagent/internal/safefs"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const workers = 4

// otherStores are the folders of version control systems other than git. They are copied, so that one that is deleted
// can come back whole. What changes in one is that system's own business, and is neither listed nor undone.
var otherStores = []string{".jj", ".hg", ".sl", ".svn", ".bzr", ".pijul", "_darcs"}

// A scan lists a workspace. It reads no file but the ignore rules.
type scan struct {
	root string
	Store
	base *manifest // has the sums of the files that have not changed
	// again is set after a session. The scan then covers what base does, whatever was done to the ignore rules.
	again bool

	group   errgroup.Group
	entries atomic.Int64
	bytes   atomic.Int64

	mu           sync.Mutex
	found        *manifest
	unread       []unread
	repositories []string // the folders that have a .git
	err          error    // why the workspace itself cannot be listed
}

// An unread is a file whose sum is not known yet.
type unread struct {
	path  string
	entry *Entry
}

// A folder is one that is to be listed.
type folder struct {
	path      string
	entry     *Entry // in its parent's list
	rules     []gitignore.Pattern
	whole     bool // it is ignored but small, so all in it is covered
	knownOnly bool // it is ignored and has grown, so what is new in it is not
}

func (s Store) scan(root string, base *manifest, again bool) *scan {
	c := &scan{root: root, Store: s, base: base, again: again}
	c.found = &manifest{Taken: time.Now().UnixNano(), Folders: map[string][]Entry{}, Ignores: map[string]string{}}
	c.group.SetLimit(workers - 1)
	c.visit(folder{entry: new(Entry)})
	_ = c.group.Wait()
	return c
}

func (c *scan) full() bool {
	if c.again {
		return c.entries.Load() > 2*maxEntries
	}
	return c.entries.Load() > maxEntries || c.bytes.Load() > maxBytes
}

// fits returns why no snapshot can be made of what was found.
func (c *scan) fits() error {
	if c.full() {
		return fmt.Errorf("the workspace holds more than %d GiB or %d files; list its large ones in .gitignore",
			maxBytes>>30, maxEntries)
	}
	return c.err
}

func (c *scan) visit(f folder) {
	if !c.again && c.full() {
		return
	}
	dir := filepath.Join(c.root, f.path)
	entries, err := list(dir, -1)
	if err != nil {
		f.entry.Left = leftUnread
		if f.path == "" {
			c.err = err
		}
		return
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool {
		return len(c.Hidden) > 0 && slices.Contains(c.Hidden, dir+"/"+e.Name) && !slices.Contains(c.Own, dir+"/"+e.Name)
	})
	known := c.base.Folders[f.path]
	if f.knownOnly {
		entries = slices.DeleteFunc(entries, func(e Entry) bool { return find(known, e.Name).Mode == 0 })
	}
	c.entries.Add(int64(len(entries)))
	ignores := c.ignores(f.path, entries)
	f.rules = withRules(f.rules, f.path, ignores)

	var files []unread
	var size int64
	for i := range entries {
		e := &entries[i]
		was := find(known, e.Name)
		switch {
		case e.Mode.IsDir():
			c.enter(f, e, was)
		case e.Mode.IsLink():
			if e.Data, err = safefs.Readlink(dir + "/" + e.Name); err != nil {
				e.Left = leftUnread
			}
		case c.again && was.Mode.IsFile() && was.Left != "":
			e.Left = was.Left
		case e.Size > maxIgnoredFile && !f.whole && !c.covered(was) && f.ignores(e):
			e.Left = leftIgnored
		case e.Stamp == was.Stamp && c.base.vouchesFor(was):
			e.Data = was.Data
			size += e.Size
		default:
			files = append(files, unread{dir + "/" + e.Name, e})
			size += e.Size
		}
	}
	c.bytes.Add(size)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.found.Folders[f.path] = entries
	if ignores != "" {
		c.found.Ignores[f.path] = ignores
	}
	if find(entries, ".git").Mode != 0 {
		c.repositories = append(c.repositories, dir)
	}
	c.unread = append(c.unread, files...)
}

// covered reports whether an entry is in the snapshot that this scan is to be compared with.
func (c *scan) covered(was Entry) bool { return c.again && was.Mode != 0 && was.Left == "" }

// enter visits a subfolder, or says why not.
func (c *scan) enter(parent folder, e *Entry, was Entry) {
	e.Stamp = safefs.Stamp{Mode: e.Mode, Inode: e.Inode} // the rest changes with its contents
	f := parent
	f.path = join(parent.path, e.Name)
	f.entry = e
	dir := c.root + "/" + f.path
	switch {
	case e.Name == ".git":
		e.Left = leftRepository
	case c.again && slices.Contains(otherStores, e.Name):
		if e.Left = was.Left; !was.Mode.IsDir() {
			e.Left = leftRepository
		}
		return
	case slices.Contains(c.Own, dir):
		e.Left = leftOwn
	case c.again && was.Mode.IsDir() && was.Left != "":
		e.Left = was.Left
	case !c.covered(was) && c.full():
		e.Left = leftLarge
	case parent.whole, parent.knownOnly, !parent.ignores(e):
	case (&allowance{maxIgnoredEntries, maxIgnoredBytes}).covers(dir):
		f.whole = true
	case c.covered(was):
		f.knownOnly = true
	default:
		e.Left = leftIgnored
	}
	if e.Left != "" {
		return
	}
	if f.knownOnly && !parent.knownOnly {
		e.Left = leftGrown
	}
	visit := func() error { c.visit(f); return nil }
	if !c.group.TryGo(visit) {
		_ = visit()
	}
}

// list returns a folder's files, links and folders. With a limit above zero, it stops after that many names.
func list(path string, limit int) ([]Entry, error) {
	dir, err := safefs.OpenDir(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(limit)
	if err != nil && limit <= 0 {
		return nil, err
	}
	slices.Sort(names)
	entries := make([]Entry, 0, len(names))
	fd := int(dir.Fd())
	var st unix.Stat_t
	for _, name := range names {
		if err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); err == unix.ENOENT {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if stamp := safefs.StampOf(&st); stamp.Mode.IsFile() || stamp.Mode.IsDir() || stamp.Mode.IsLink() {
			entries = append(entries, Entry{Stamp: stamp, Name: name})
		}
	}
	return entries, nil
}
