package audit

import (
	"errors"
	"fmt"
	"os"

	"clawagent/internal/sys"

	"golang.org/x/sys/unix"
)

// ErrDisplaced means that the log's file is gone, and that no new one can take its place.
var ErrDisplaced = errors.New("it was removed or replaced, and cannot be made again")

// follow sees to it that records go to the file that bears the log's name, and not to one that nobody can read.
// If that is not as we left it, it returns a record of the break. It is called with mu held.
func (l *Log) follow() (*Record, error) {
	if l.inPlace() {
		return nil, nil
	}
	log, err := l.files.create()
	if err == nil {
		err = l.use(log)
	}
	if err == nil {
		err = l.followHead()
	}
	if err != nil {
		l.inode = 0
		return nil, fmt.Errorf("%w: %w; run `clawagent stop`, and clear the way", ErrDisplaced, err)
	}
	l.endLine()
	summary := fmt.Sprintf("the log was removed, replaced or changed after record %d", l.head.last.seq)
	return &Record{Kind: Config, Event: "break", Summary: summary}, nil
}

// inPlace reports whether the file is as we left it.
func (l *Log) inPlace() bool {
	var st unix.Stat_t
	return unix.Lstat(l.files.Log, &st) == nil && st.Ino == l.inode && st.Size == l.size
}

// use has records go to the end of a file, which it takes over.
func (l *Log) use(log *os.File) error {
	var st unix.Stat_t
	if unix.Fstat(int(log.Fd()), &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		_ = log.Close()
		return fmt.Errorf("%s is not a regular file", log.Name())
	}
	l.closeLog()
	l.log = log
	l.inode = st.Ino
	l.size = st.Size
	l.reserved = 0
	return nil
}

// closeLog gives back the space that was set aside.
func (l *Log) closeLog() {
	if info, err := l.log.Stat(); err == nil && l.reserved > 0 {
		_ = l.log.Truncate(info.Size())
	}
	_ = l.log.Close()
}

// endLine keeps the next record from joining a line that someone left unfinished.
func (l *Log) endLine() {
	var last [1]byte
	if _, err := l.log.ReadAt(last[:], l.size-1); err == nil && last[0] != '\n' {
		n, _ := l.log.WriteString("\n")
		l.size += int64(n)
	}
}

// followHead makes the head again if it went with the log.
func (l *Log) followHead() error {
	named, _ := os.Lstat(l.files.Head)
	if open, _ := l.headFile.Stat(); os.SameFile(named, open) {
		return nil
	}
	head, err := l.files.lockHead()
	if err != nil {
		return err
	}
	_ = l.headFile.Close()
	l.headFile = head
	return head.Truncate(0)
}

func (f Files) lockHead() (*os.File, error) {
	head, err := os.OpenFile(f.Head, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if unix.Flock(int(head.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		_ = head.Close()
		return nil, fmt.Errorf("another daemon is writing %s; stop it, or give this one its own XDG_STATE_HOME", f.Log)
	}
	return head, nil
}

// Sessions write to the disk that holds the log. So that one which fills it does not get
// the others refused, space for their records is set aside while there is some.
const (
	maxReserve = 16 << 20
	minReserve = 64 << 10
)

// spare returns how much of the disk the log may set aside.
func (l *Log) spare() int64 {
	var disk unix.Statfs_t
	if unix.Fstatfs(int(l.log.Fd()), &disk) != nil {
		return 0
	}
	return int64(min(disk.Bavail*uint64(disk.Bsize)/4, maxReserve))
}

// reserve tops up the space past the log's end. It is called with mu held.
func (l *Log) reserve() {
	if l.reserved-l.size > l.reserveSize/2 {
		return
	}
	size := l.spare()
	if size >= minReserve && sys.Reserve(l.log, l.size, size) == nil {
		l.reserved = max(l.reserved, l.size+size)
		l.reserveSize = size
	}
}

// livesOnReserve reports whether a new file would have no space, while this one still has some.
func (l *Log) livesOnReserve() bool { return l.reserved > l.size && l.spare() < minReserve }
