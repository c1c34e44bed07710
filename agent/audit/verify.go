package audit

import (
	"fmt"
	"os"

	"clawagent/proto"
)

// A Report is the result of Verify.
type Report struct {
	Records uint64
	Pruned  uint64 // older records that rotation has removed
	Torn    bool   // the last line is unfinished, as after a crash
}

// Verify checks that the log is whole and unchanged.
func (f Files) Verify() (Report, error) {
	k, err := readKey(f.Key)
	if _, headErr := os.Stat(f.Head); f.empty() && os.IsNotExist(headErr) && os.IsNotExist(err) {
		return Report{}, nil
	} else if err != nil {
		return Report{}, fmt.Errorf("cannot verify without the key: %w", err)
	}
	for {
		// The head is read first, since a running daemon only adds to what it names.
		h, err := f.readHead(k)
		if err != nil {
			return Report{}, err
		}
		report, err := f.verify(k, h)
		if now, _ := f.readHead(k); err == nil || now.first == h.first {
			return report, err
		}
	}
}

func (f Files) readHead(k key) (head, error) {
	for range 4 { // it may be read in mid-write
		text, _ := os.ReadFile(f.Head)
		if h, ok := k.parse(text); ok {
			return h, nil
		}
	}
	return head{}, fmt.Errorf("%s is missing or was changed, so the log may have been cut", f.Head)
}

func (f Files) verify(k key, h head) (report Report, err error) {
	files, err := f.open(h.first.seq)
	if err != nil {
		return report, err
	}
	defer proto.CloseFiles(files)
	at := h.first
	for _, file := range files {
		number := 0
		if report.Torn, err = readLines(file, func(line []byte) error {
			number++
			next, ok := k.follows(at, line)
			at = next
			if !ok || at.seq == h.last.seq && at != h.last {
				return fmt.Errorf("%s:%d: the chain is broken: this line was changed, or lines before it were removed", file.Name(), number)
			}
			return nil
		}); err != nil {
			return report, err
		}
	}
	if at.seq < h.last.seq {
		return report, fmt.Errorf("%s: the log was cut: it ends at record %d of %d", f.Log, at.seq, h.last.seq)
	}
	report.Records = at.seq - h.first.seq
	report.Pruned = h.first.seq
	return report, nil
}
