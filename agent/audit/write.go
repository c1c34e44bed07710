package audit

import (
	"bytes"
	"os"
	"runtime"
	"sync"
	"time"
)

// A pending is a record on its way to the file.
type pending struct {
	Record
	columns []byte // all of its line but the stamp, made outside the log's lock
	awaited bool   // Write waits for it, and so frees it

	// These are guarded by the log's mu.
	done bool
	err  error
}

var pendings = sync.Pool{New: func() any { return new(pending) }}

func newPending(r *Record) *pending {
	p := pendings.Get().(*pending)
	*p = pending{Record: *r, columns: appendColumns(p.columns[:0], r)}
	return p
}

// Write adds a record and returns its seq. Records that come at the same time share a write.
func (l *Log) Write(r Record) (uint64, error) {
	p := newPending(&r)
	defer pendings.Put(p)
	p.awaited = true
	l.enqueue(p)
	if l.burst.on.Load() && l.sharing.Worthwhile() {
		runtime.Gosched()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.done {
		l.sharing.Shared()
	} else {
		l.flush()
	}
	return p.Seq, p.err
}

// Queue adds a record that nothing waits for. In a burst it shares the next one's write, or is written within maxDelay.
func (l *Log) Queue(r Record) {
	if !l.burst.on.Load() {
		_, _ = l.Write(r)
		return
	}
	l.enqueue(newPending(&r))
	l.catchUpSoon()
}

func (l *Log) enqueue(p *pending) {
	l.queuing.Lock()
	defer l.queuing.Unlock()
	l.queued = append(l.queued, p)
}

func (l *Log) catchUpSoon() {
	if l.timed.CompareAndSwap(false, true) {
		time.AfterFunc(maxDelay, l.catchUp)
	}
}

// catchUp writes what is queued, and the head.
func (l *Log) catchUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timed.Store(false)
	l.flush()
	l.burst.count(0, time.Now())
	if l.headLags && !l.closed {
		_ = l.writeHead() // the next record tries again
	}
}

// flush writes all the queued records, or fails them all. It is called with mu held.
func (l *Log) flush() {
	l.queuing.Lock()
	batch := l.queued
	l.queued = l.written[:0]
	l.written = batch
	l.queuing.Unlock()
	if len(batch) == 0 {
		return
	}
	err := l.writeBatch(batch)
	for _, p := range batch {
		p.done = true
		p.err = err
		if !p.awaited {
			pendings.Put(p)
		}
	}
}

func (l *Log) writeBatch(batch []*pending) error {
	if l.closed {
		return os.ErrClosed
	}
	// After a crash, Open looks for records beyond the head only in the newest file.
	if l.isFull() && l.headLags {
		if err := l.writeHead(); err != nil {
			return err
		}
	}
	broken, err := l.follow()
	if err != nil {
		return err
	}
	if broken != nil {
		batch = append([]*pending{newPending(broken)}, batch...)
	}
	if l.isFull() && !l.livesOnReserve() {
		if err := l.rotate(); err != nil {
			return err
		}
	}
	l.reserve()
	now := time.Now()
	text, last := l.seal(batch, now.UTC())
	if _, err := l.log.Write(text); err != nil {
		_ = l.log.Truncate(l.size) // leave no half line for the next to join
		l.reserved = 0
		return err
	}
	l.size += int64(len(text))
	l.head.last = last
	l.publish(batch, text)
	// In a burst the head is written once for many records. Open finds those that a crash left beyond it.
	l.headLags = true
	l.burst.count(len(batch), now)
	if l.burst.on.Load() && broken == nil {
		l.catchUpSoon()
		return nil
	}
	return l.writeHead()
}

func (l *Log) isFull() bool { return l.maxSize > 0 && l.size >= l.maxSize }

// seal stamps and chains the records. The text holds until the next call.
func (l *Log) seal(batch []*pending, now time.Time) (text []byte, last link) {
	const keptBuffer = 64 << 10
	text = l.buffer[:0]
	last = l.head.last
	for _, p := range batch {
		p.Version = version
		p.Seq = last.seq + 1
		p.Time = now
		if len(l.copiers) > 0 {
			p.Account, p.Machine = origin()
		}
		start := len(text)
		text = append(appendStamp(text, &p.Record), p.columns...)
		last = link{p.Seq, l.key.sum(last.mac[:], text[start:])}
		text = last.end(text)
	}
	if cap(text) <= keptBuffer {
		l.buffer = text
	}
	return text, last
}

// publish hands written records to the observer and the copies.
func (l *Log) publish(batch []*pending, text []byte) {
	for _, p := range batch {
		if l.observer != nil {
			l.observer(&p.Record)
		}
		size := bytes.IndexByte(text, '\n') + 1
		for _, c := range l.copiers {
			c.offer(entry{p.Record, bytes.Clone(text[:size])})
		}
		text = text[size:]
	}
}
