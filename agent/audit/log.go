package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"clawagent/agent/config"
)

// A Log is open for writing, by one daemon at a time.
type Log struct {
	files Files

	mu       sync.Mutex
	key      key
	log      *os.File
	inode    uint64
	size     int64
	headFile *os.File
	head     head
	maxSize  int64
	keep     int
	copiers  []*copier
	observer func(*Record)
	closed   bool
	headLags bool // its last write failed

	gap   gap
	owed  []owed
	retry *time.Timer

	// The disk has space for the log up to reserved, of which reserveSize was set aside last.
	reserved, reserveSize int64

	pruning    sync.Mutex
	background sync.WaitGroup
}

// Open opens the log to add to it. It never repairs a broken chain: records go
// on from the head, so that the break stays there for Verify to find.
func Open(files Files) (_ *Log, err error) {
	l := &Log{files: files}
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	if err := errors.Join(os.MkdirAll(filepath.Dir(files.Log), 0o700), os.MkdirAll(filepath.Dir(files.Key), 0o700)); err != nil {
		return nil, err
	}
	if l.headFile, err = files.lockHead(); err != nil {
		return nil, err
	}
	if l.key, err = files.loadKey(); err != nil {
		return nil, err
	}
	log, err := files.create()
	if err != nil {
		return nil, err
	}
	if err := l.use(log); err != nil {
		return nil, err
	}
	text, err := io.ReadAll(l.headFile)
	if err != nil {
		return nil, err
	}
	var ok bool
	if l.head, ok = l.key.parse(text); !ok {
		l.head = (head{})
		if !files.empty() {
			return nil, fmt.Errorf(
				"%s is missing or damaged, so the audit log may have been cut; move %s aside to start a new log",
				files.Head, filepath.Dir(files.Log)+"/audit*")
		}
	}
	return l, l.recover()
}

// recover deals with a crash: between records and their head, or in the middle of a record.
func (l *Log) recover() error {
	var torn int
	var tail [][]byte
	headLine := l.head.last.end(nil)
	for line := range backward(l.log, l.size) {
		if bytes.HasSuffix(line, headLine) {
			break
		}
		if bytes.HasSuffix(line, []byte("\n")) {
			tail = append(tail, line)
		} else {
			torn = len(line)
		}
	}
	for _, line := range slices.Backward(tail) {
		if next, ok := l.key.follows(l.head.last, line); ok {
			l.head.last = next
		}
	}
	if err := l.writeHead(); err != nil || torn == 0 {
		return err
	}
	l.size -= int64(torn)
	if err := l.log.Truncate(l.size); err != nil {
		return err
	}
	// On a full disk the daemon must still start, so that it can revoke.
	_, _ = l.Write(
		Record{Kind: Config, Event: "recover", Summary: fmt.Sprintf("dropped a torn last line of %d bytes", torn)},
	)
	return nil
}

// Configure sets when the log rotates and where copies go. Trouble with a copy goes to warn.
func (l *Log) Configure(c config.Audit, warn func(error)) {
	fresh := copiers(c, warn)
	l.mu.Lock()
	old := l.copiers
	l.maxSize = int64(c.MaxSize)
	l.keep = c.Keep
	l.copiers = fresh
	l.mu.Unlock()
	stop(old)
}

func (l *Log) writeHead() error {
	_, err := l.headFile.WriteAt(l.key.format(l.head), 0)
	l.headLags = err != nil
	return err
}

// Close closes the log. Later writes fail.
func (l *Log) Close() {
	l.Configure(config.Audit{}, nil)
	l.background.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.log.Sync()
	l.closeLog()
	l.closed = true
	_ = l.headFile.Sync()
	_ = l.headFile.Close()
}

// Observe has each record shown to a function, in order, once it is written. The log waits for it.
func (l *Log) Observe(observer func(*Record)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.observer = observer
}
