package audit

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// A part is a file that the log was rotated into. Its name holds its last seq.
type part struct {
	path string
	last uint64
}

func (f Files) partName(last uint64) string {
	return fmt.Sprintf("%s-%015d.jsonl", strings.TrimSuffix(f.Log, ".jsonl"), last)
}

// parts lists them, oldest first.
func (f Files) parts() (parts []part) {
	dir := filepath.Dir(f.Log)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		p := part{path: filepath.Join(dir, entry.Name())}
		_, number, _ := strings.Cut(entry.Name(), "-")
		if _, err := fmt.Sscanf(number, "%d", &p.last); err == nil && f.partName(p.last) == p.path {
			parts = append(parts, p)
		}
	}
	return parts
}

func (f Files) create() (*os.File, error) {
	return os.OpenFile(f.Log, os.O_RDWR|os.O_APPEND|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
}

// rotate starts a new file, in which the chain goes on. It is called with mu held.
func (l *Log) rotate() error {
	name := l.files.partName(l.head.last.seq)
	if err := os.Rename(l.files.Log, name); err != nil {
		return err
	}
	next, err := l.files.create()
	if err == nil {
		err = l.use(next)
	}
	if err != nil {
		_ = os.Rename(name, l.files.Log)
		return err
	}
	keep := l.keep
	l.background.Go(func() { l.prune(keep) })
	return nil
}

// prune removes the oldest parts. The head moves past one only if it is whole,
// so that a break is not forgotten along with the file.
func (l *Log) prune(keep int) {
	l.pruning.Lock()
	defer l.pruning.Unlock()
	parts := l.files.parts()
	for _, p := range parts[:max(len(parts)-keep, 0)] {
		l.mu.Lock()
		first := l.head.first
		l.mu.Unlock()
		if end := newKey(l.key.secret).walk(first, p.path); end.seq == p.last {
			l.mu.Lock()
			l.head.first = end
			err := l.writeHead()
			l.mu.Unlock()
			if err != nil {
				return
			}
		}
		_ = os.Remove(p.path)
	}
}

// walk returns how far the chain holds in a file.
func (k key) walk(at link, path string) link {
	f, err := os.Open(path)
	if err != nil {
		return at
	}
	defer f.Close()
	for lines := bufio.NewReaderSize(f, 256<<10); ; {
		line, _ := lines.ReadBytes('\n')
		next, ok := k.follows(at, line)
		if !ok {
			return at
		}
		at = next
	}
}
