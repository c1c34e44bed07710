package audit

import (
	"encoding/json"
	"os"
	"time"

	"clawagent/internal/printable"
)

// Written says where a record stands in the log.
type Written struct {
	Seq  uint64
	Size int // of its line
}

// Write adds a record. If it fails, the record is not in the log, and what it describes must not be done.
func (l *Log) Write(r Record) (Written, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return Written{}, os.ErrClosed
	}
	var written Written
	err := l.catchUp()
	if err == nil {
		written, err = l.append(r)
	}
	if err != nil {
		l.miss(err)
		return Written{}, WriteError{err}
	}
	return written, nil
}

// append is called with mu held.
func (l *Log) append(r Record) (Written, error) {
	// A record counts once its line is written, even if the head then fails. The next one is refused until the
	// head has caught up, so that at most one record could be cut off unnoticed.
	if l.headLags {
		if err := l.writeHead(); err != nil {
			return Written{}, err
		}
	}
	if l.maxSize > 0 && l.size >= l.maxSize && !l.livesOnReserve() {
		if err := l.rotate(); err != nil {
			return Written{}, err
		}
	}
	l.reserve()

	r.Version = version
	r.Seq = l.head.last.seq + 1
	r.Time = time.Now().UTC()
	if len(l.copiers) > 0 {
		r.Account, r.Machine = origin()
	}
	object, err := json.Marshal(r)
	if err != nil {
		return Written{}, err
	}
	line, last := l.key.seal(l.head.last, printable.JSON(object))
	if _, err := l.log.Write(line); err != nil {
		_ = l.log.Truncate(l.size) // leave no half line for the next to join
		l.reserved = 0
		return Written{}, err
	}
	l.size += int64(len(line))
	l.head.last = last
	_ = l.writeHead() // sets headLags

	if l.observer != nil {
		l.observer(&r)
	}
	for _, c := range l.copiers {
		c.offer(entry{r, line})
	}
	return Written{r.Seq, len(line)}, nil
}
