package audit

import (
	"bytes"
	"io"
	"os"
	"sort"
	"strconv"

	"clawagent/proto"
)

// Observe has each record shown to a function, in order, once it is written. The log waits for it,
// and it must not keep the pointer.
func (l *Log) Observe(observer func(*Record)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.observer = observer
}

// After calls visit with each line that follows a seq, oldest first. It does not read those before.
func (f Files) After(seq uint64, visit func(line []byte) error) error {
	files, err := f.open(seq)
	if err != nil {
		return err
	}
	defer proto.CloseFiles(files)
	for _, file := range files {
		if err := seekNear(file, seq); err != nil {
			return err
		}
		_, err := readLines(file, func(line []byte) error {
			if seqOf(line) <= seq {
				return nil
			}
			return visit(line)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// seekNear moves to a line shortly before the first one that follows a seq.
func seekNear(file *os.File, seq uint64) error {
	const step = 64 << 10
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	var start int64
	block := make([]byte, step)
	sort.Search(int(size/step), func(i int) bool {
		at := int64(i+1) * step
		n, _ := file.ReadAt(block, at)
		skipped, line, _ := bytes.Cut(block[:n], []byte("\n"))
		if found := seqOf(line); found == 0 || found > seq {
			return true
		}
		start = at + int64(len(skipped)) + 1
		return false
	})
	_, err = file.Seek(start, io.SeekStart)
	return err
}

// seqOf returns 0 for a line that has no seq.
func seqOf(line []byte) uint64 {
	_, rest, _ := bytes.Cut(line, []byte(`"seq":`))
	digits, _, whole := bytes.Cut(rest, []byte(","))
	if !whole {
		return 0
	}
	seq, _ := strconv.ParseUint(string(digits), 10, 64)
	return seq
}
