package audit

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"time"

	"clawagent/agent/printable"
)

const maxDelay = 2 * time.Millisecond

// Write adds a record and returns its seq.
func (l *Log) Write(r Record) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queued = append(l.queued, r)
	err := l.flush()
	return l.head.last.seq, err
}

// Queue adds a record that nothing waits for. It shares the next one's system calls, or is written within maxDelay.
func (l *Log) Queue(r Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queued = append(l.queued, r)
	if !l.timed {
		l.timed = true
		time.AfterFunc(maxDelay, l.flushQueued)
	}
}

func (l *Log) flushQueued() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timed = false
	if len(l.queued) > 0 {
		_ = l.flush()
	}
}

// flush writes all the queued records, or drops them. It is called with mu held.
func (l *Log) flush() error {
	records := l.queued
	l.queued = l.queued[:0]
	if l.closed {
		return os.ErrClosed
	}
	broken, err := l.follow()
	if err != nil {
		return err
	} else if broken != nil {
		records = slices.Insert(records, 0, *broken)
	}
	if l.maxSize > 0 && l.size >= l.maxSize && !l.livesOnReserve() {
		if err := l.rotate(); err != nil {
			return err
		}
	}
	l.reserve()
	lines := make([][]byte, len(records))
	at := l.head.last
	now := time.Now().UTC()
	for i := range records {
		r := &records[i]
		r.Version = version
		r.Seq = at.seq + 1
		r.Time = now
		if len(l.copiers) > 0 {
			r.Account, r.Machine = origin()
		}
		object, err := json.Marshal(r)
		if err != nil {
			return err
		}
		lines[i], at = l.key.seal(at, printable.JSON(object))
	}
	text := bytes.Join(lines, nil)
	if _, err := l.log.Write(text); err != nil {
		_ = l.log.Truncate(l.size) // leave no half line for the next to join
		l.reserved = 0
		return err
	}
	l.size += int64(len(text))
	l.head.last = at
	l.observe(records)
	for _, c := range l.copiers {
		for i, r := range records {
			c.offer(entry{r, lines[i]})
		}
	}
	return l.writeHead()
}
