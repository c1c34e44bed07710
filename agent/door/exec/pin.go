package exec

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"strconv"
	"sync"

	"clawagent/internal/sys"

	"golang.org/x/sys/unix"
)

// pins keeps a sealed copy of each pinned program while its file is unchanged.
// The copy is what is hashed and what runs, so nothing can change in between.
type pins struct {
	mu     sync.Mutex
	copies map[string]pin
}

type pin struct {
	stamp stamp
	file  *os.File
	sum   string
}

// A stamp changes whenever a file does: nobody can set ctime.
type stamp struct {
	dev, ino uint64
	size     int64
	ctime    unix.Timespec
}

func stampOf(f *os.File) (stamp, error) {
	var st unix.Stat_t
	err := unix.Fstat(sys.Descriptor(f), &st)
	return stamp{st.Dev, st.Ino, st.Size, st.Ctim}, err
}

// Hash returns a file's SHA-256 in hex.
func Hash(f *os.File) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, io.NewSectionReader(f, 0, 1<<62))
	return hex.EncodeToString(sum.Sum(nil)), err
}

// open returns the sealed copy of a program, with an offset of its own, and its hash.
func (p *pins) open(path string) (*os.File, string, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer f.Close()
	now, err := stampOf(f)
	if err != nil {
		return nil, "", err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	kept := p.copies[path]
	if kept.stamp != now {
		_ = kept.file.Close()
		delete(p.copies, path)
		if kept.file, err = sys.Seal("pinned", f); err != nil {
			return nil, "", err
		}
		if kept.sum, err = Hash(kept.file); err != nil {
			return nil, "", err
		}
		kept.stamp = now
		if p.copies == nil {
			p.copies = map[string]pin{}
		}
		p.copies[path] = kept
	}
	own, err := os.Open("/proc/self/fd/" + strconv.Itoa(sys.Descriptor(kept.file)))
	return own, kept.sum, err
}

// verifyCaller checks that a process's program is claw-shim, or a copy of it.
func (d *Door) verifyCaller(exe string) error {
	f, err := os.Open(exe)
	if err != nil {
		return errors.New("its program cannot be read, as under firejail without --ignore=noroot")
	}
	defer f.Close()
	theirs, _ := stampOf(f)
	if _, ok := d.shims.Load(theirs); ok {
		return nil
	}
	if ours, _ := stampOf(d.Stage); ours.size == theirs.size {
		want, _ := Hash(d.Stage)
		if got, err := Hash(f); err == nil && got == want {
			d.shims.Store(theirs, true)
			return nil
		}
	}
	return errors.New("it is another program")
}
