package audit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"sort"
	"strconv"

	"clawagent/proto"
)

// backward yields the lines before offset end, last first, each with its line break.
func backward(f io.ReaderAt, end int64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var text []byte
		for end > 0 || len(text) > 0 {
			if i := bytes.LastIndexByte(text[:max(len(text)-1, 0)], '\n'); i >= 0 || end == 0 {
				if !yield(text[i+1:]) {
					return
				}
				text = text[:i+1]
				continue
			}
			block := make([]byte, min(end, max(64<<10, int64(len(text)))))
			end -= int64(len(block))
			if _, err := f.ReadAt(block, end); err != nil {
				return
			}
			text = append(block, text...)
		}
	}
}

// open opens the parts that hold records after a seq, then the current file.
func (f Files) open(after uint64) (files []*os.File, err error) {
	// The current file comes first: if it is rotated meanwhile, it is among the parts.
	current, err := os.Open(f.Log)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, p := range f.parts() {
		if p.last <= after {
			continue
		}
		file, err := os.Open(p.path)
		if err == nil {
			files = append(files, file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			proto.CloseFiles(append(files, current))
			return nil, err
		}
	}
	if current == nil || index(files, current) >= 0 {
		_ = current.Close()
		return files, nil
	}
	return append(files, current), nil
}

func index(files []*os.File, wanted *os.File) int {
	want, _ := wanted.Stat()
	return slices.IndexFunc(files, func(f *os.File) bool {
		info, _ := f.Stat()
		return os.SameFile(info, want)
	})
}

// Latest yields the log's lines, newest first.
func (f Files) Latest() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		files, _ := f.open(0)
		defer proto.CloseFiles(files)
		for _, file := range slices.Backward(files) {
			size, _ := file.Seek(0, io.SeekEnd)
			for line := range backward(file, size) {
				if !yield(line) {
					return
				}
			}
		}
	}
}

// LastOpening returns the latest wanted record of a session's opening, or an empty one if the log's last 16 MiB have none.
func (f Files) LastOpening(wanted func(line []byte) bool) Record {
	read := 0
	for line := range f.Latest() {
		if read += len(line); read > 16<<20 {
			break
		}
		var r Record
		if bytes.Contains(line, []byte(`"event":"open"`)) && wanted(line) && json.Unmarshal(line, &r) == nil &&
			r.Kind == Session && r.Decision == "" {
			return r
		}
	}
	return Record{}
}

// readLines calls visit with each whole line from the file's offset on, and
// leaves the offset before an unfinished one, which it reports.
func readLines(file *os.File, visit func(line []byte) error) (torn bool, err error) {
	for lines := bufio.NewReaderSize(file, 256<<10); ; {
		line, err := lines.ReadBytes('\n')
		if err == io.EOF {
			_, err = file.Seek(-int64(len(line)), io.SeekCurrent)
			return len(line) > 0, err
		}
		if err == nil {
			err = visit(line)
		}
		if err != nil {
			return false, err
		}
	}
}

// Read calls visit with each line, oldest first. At the end it calls more, and
// reads on for as long as that returns true.
func (f Files) Read(visit func(line []byte) error, more func() bool) error {
	var last *os.File
	defer func() { _ = last.Close() }()
	for {
		files, err := f.open(0)
		if err != nil {
			return err
		}
		if last != nil {
			i := index(files, last)
			proto.CloseFiles(files[:i+1])
			files = append([]*os.File{last}, files[i+1:]...)
		}
		for i, file := range files {
			if err == nil {
				_, err = readLines(file, visit)
			}
			last = file
			if i < len(files)-1 {
				_ = file.Close()
			}
		}
		if err != nil || !more() {
			return err
		}
	}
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
