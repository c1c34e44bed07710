package audit

import (
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"clawagent/agent/config"
)

func open(t *testing.T) (*Log, Files) {
	t.Helper()
	f := scratch(t)
	l, err := Open(f)
	check(t, err)
	t.Cleanup(l.Close)
	return l, f
}

// startBurst writes one record as a burst does. The timer counts as set, so that only the test catches up.
func startBurst(t *testing.T, l *Log) {
	t.Helper()
	l.burst.due = time.Now().Add(time.Hour)
	l.timed.Store(true)
	_, err := l.Write(Record{Kind: HTTP})
	check(t, err)
	l.burst.due = time.Now().Add(time.Hour)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func headAt(t *testing.T, l *Log) uint64 {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	h, _ := l.key.parse([]byte(read(t, l.files.Head)))
	return h.last.seq
}

func TestABurstBeginsAndEndsWithItsRecords(t *testing.T) {
	var b burst
	now := time.Now()
	for _, step := range []struct {
		records int
		gap     time.Duration
		want    bool
	}{
		{1000, 2 * time.Millisecond, false},
		{10, 0, false},
		{1000, 100 * time.Microsecond, true},
		{1, maxDelay, false},
	} {
		for range step.records {
			now = now.Add(step.gap)
			b.count(1, now)
		}
		if b.on.Load() != step.want {
			t.Errorf("after %+v", step)
		}
	}
}

func TestOnlyABurstDelaysQueuedRecordsAndTheHead(t *testing.T) {
	l, f := open(t)
	l.Queue(Record{Kind: HTTP})
	if headAt(t, l) != 1 {
		t.Fatal("a lone record had to wait")
	}
	startBurst(t, l)
	l.Queue(Record{Kind: HTTP})
	if lines := strings.Count(read(t, f.Log), "\n"); lines != 2 || headAt(t, l) != 1 {
		t.Fatalf("in a burst there are %d lines, and the head is at %d", lines, headAt(t, l))
	}
	l.timed.Store(false)
	l.Queue(Record{Kind: HTTP})
	for began := time.Now(); headAt(t, l) != 4; time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("the log never caught up")
		}
	}
}

func TestALogThatGoesInABurstIsMadeAgain(t *testing.T) {
	for name, displace := range map[string]func(*Log) error{
		"removed":  func(l *Log) error { return os.Remove(l.files.Log) },
		"emptied":  func(l *Log) error { return os.Truncate(l.files.Log, 0) },
		"replaced": func(l *Log) error { return config.Replace(l.files.Log, nil) },
		"moved": func(l *Log) error {
			l.catchUp()
			return os.Rename(l.files.Log, l.files.Log+".aside")
		},
	} {
		t.Run(name, func(t *testing.T) {
			l, f := open(t)
			startBurst(t, l)
			check(t, displace(l))
			_, err := l.Write(Record{Kind: Exec})
			check(t, err)
			if text := read(t, f.Log); !strings.Contains(text, `"break"`) || !strings.Contains(text, `"exec"`) {
				t.Errorf("the log has %q", text)
			}
		})
	}
}

func TestWritersThatShareAWriteEachGetTheirOwnSeq(t *testing.T) {
	const writers, each = 16, 200
	l, f := open(t)
	var all sync.WaitGroup
	for w := range writers {
		all.Go(func() {
			for i := range each {
				tool := strconv.Itoa(w*each + i)
				seq, err := l.Write(Record{Kind: HTTP, Tool: tool})
				if err != nil {
					t.Error(err)
				}
				l.Queue(Record{Kind: HTTP, Tool: tool, Request: seq})
			}
		})
	}
	all.Wait()
	l.catchUp()
	verifies(t, f, Report{Records: 2 * writers * each})
	tools := map[uint64]string{}
	for line := range strings.Lines(read(t, f.Log)) {
		var r Record
		check(t, json.Unmarshal([]byte(line), &r))
		tools[r.Seq] = r.Tool
		if r.Request != 0 && tools[r.Request] != r.Tool {
			t.Fatalf("%s answers the request of %q", line, tools[r.Request])
		}
	}
}

func TestACrashJustAfterARotationInABurstBreaksNoChain(t *testing.T) {
	l, f := open(t)
	startBurst(t, l)
	l.maxSize = 1
	l.keep = 2
	_, err := l.Write(Record{Kind: HTTP})
	check(t, err)
	lagging := read(t, f.Head)
	l.Close()
	check(t, os.WriteFile(f.Head, []byte(lagging), 0o600))
	add(t, f, config.Audit{}, 1)
	verifies(t, f, Report{Records: 3})
}

func TestAMoveJustBeforeARotationInABurstRefusesNothing(t *testing.T) {
	l, f := open(t)
	startBurst(t, l)
	l.maxSize = 1
	check(t, os.Rename(f.Log, f.Log+".aside"))
	_, err := l.Write(Record{Kind: HTTP})
	check(t, err)
}
