package jail

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"clawagent/internal/peer"
	"clawagent/internal/safefs"
	"clawagent/internal/sys"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/mount"
)

// A session's /tmp is a file system of its sandbox's own, which is how it has a size. No path on the host leads
// to it, so bubblewrap cannot show it in a jail: it is put there once the jail stands, before the tool starts.
const tmp = "/tmp"

// shareTmp gives tools the sandbox's /tmp, unless that is the host's or a child has put another there.
func (j *Jail) shareTmp(stage *os.File) (err error) {
	dir, err := safefs.HandleIn(j.root.Dir, tmp, sys.InRoot|sys.NoLinks)
	if err != nil {
		return nil
	}
	var shared bool
	if j.parent == nil {
		host, _ := os.Stat(tmp)
		own, err := dir.Stat()
		shared = err == nil && !os.SameFile(host, own)
	} else if j.parent.tmpDir != nil {
		_, shared = j.root.Has(tmp, j.parent.tmpDir)
	}
	if !shared {
		return dir.Close()
	}
	j.tmpDir = dir
	j.shared = append(j.shared, mount.Mount{Kind: mount.Empty, At: tmp, Handle: dir, Write: true, Ours: true})
	if j.parent == nil {
		j.namespace, err = openProc(stage, "ns/mnt")
	}
	return err
}

// openProc opens one of a process's files under /proc.
func openProc(pidfd *os.File, name string) (*os.File, error) {
	pid, err := peer.PIDOf(pidfd)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(fmt.Sprintf("/proc/%d/%s", pid, name))
	if err == nil {
		if err = sys.Signal(sys.Descriptor(pidfd), 0); err != nil { // the pid may have been another's
			_ = f.Close()
		}
	}
	return f, err
}

// mountTmp covers the /tmp of a jail that was built from the mounts, and brings those that were below it to the top again.
func (j *Jail) mountTmp(stage *os.File, mounts []mount.Mount) error {
	if m, _ := mount.Under(mounts, tmp); j.tmpDir == nil || m.Handle != j.tmpDir {
		return nil
	}
	for j.parent != nil {
		j = j.parent
	}
	namespace, err := openProc(stage, "ns/mnt")
	if err != nil {
		return err
	}
	defer namespace.Close()
	covered, err := openProc(stage, "root"+tmp)
	if err != nil {
		return err
	}
	defer covered.Close()
	shared, err := sys.CloneMount(j.namespace, j.tmpDir)
	if err != nil {
		return err
	}
	defer shared.Close()
	if err := sys.MoveMount(namespace, shared, covered); err != nil {
		return err
	}
	moved := []string{}
	for _, m := range mount.Sort(slices.Clone(mounts)) {
		if m.At != tmp && guard.Within(m.At, tmp) && !guard.WithinAny(m.At, moved) {
			moved = append(moved, m.At)
			if err := uncover(namespace, covered, shared, m); err != nil {
				return fmt.Errorf("%s: %w", m.At, err)
			}
		}
	}
	return nil
}

// uncover moves a mount from the covered folder to the same place in the shared one, where the session may have put anything.
func uncover(namespace, covered, shared *os.File, m mount.Mount) error {
	name := guard.Move(m.At, tmp, ".")
	root, err := os.OpenRoot(fmt.Sprintf("/proc/self/fd/%d", sys.Descriptor(shared)))
	if err != nil {
		return err
	}
	defer root.Close()
	_ = root.MkdirAll(filepath.Dir(name), 0o755)
	if m.Kind == mount.Link {
		_ = root.Symlink(m.Text, name)
		if have, _ := root.Readlink(name); have != m.Text {
			return os.ErrExist
		}
		return nil
	}
	from, err := safefs.HandleIn(covered, name, sys.Beneath|sys.NoLinks)
	if m.Optional && safefs.Absent(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer from.Close()
	if info, err := from.Stat(); err == nil && info.IsDir() {
		_ = root.Mkdir(name, 0o755)
	} else if f, err := root.OpenFile(name, os.O_CREATE|os.O_EXCL, 0o444); err == nil {
		_ = f.Close()
	}
	onto, err := safefs.HandleIn(shared, name, sys.Beneath|sys.NoLinks)
	if err != nil {
		return err
	}
	defer onto.Close()
	return sys.MoveMount(namespace, from, onto)
}
