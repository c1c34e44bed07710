package audit

import (
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"clawagent/agent/config"
	"clawagent/internal/atomicfile"
)

func open(t *testing.T) (*Log, Files) {
	t.Helper()
	f := scratch(t)
	l, err := Open(f)
	check(t, err)
	t.Cleanup(l.Close)
	return l, f
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func TestALogThatGoesIsMadeAgain(t *testing.T) {
	for name, displace := range map[string]func(*Log) error{
		"removed":  func(l *Log) error { return os.Remove(l.files.Log) },
		"emptied":  func(l *Log) error { return os.Truncate(l.files.Log, 0) },
		"replaced": func(l *Log) error { return atomicfile.Write(l.files.Log, nil) },
		"moved": func(l *Log) error {
			return os.Rename(l.files.Log, l.files.Log+".aside")
		},
	} {
		t.Run(name, func(t *testing.T) {
			l, f := open(t)
			write(t, l)
			check(t, displace(l))
			_, err := l.Write(Record{Kind: Exec})
			check(t, err)
			if text := read(t, f.Log); !strings.Contains(text, `"break"`) || !strings.Contains(text, `"exec"`) {
				t.Errorf("the log has %q", text)
			}
		})
	}
}

func TestWritersAtTheSameTimeEachGetTheirOwnSeq(t *testing.T) {
	const writers, each = 16, 200
	l, f := open(t)
	var all sync.WaitGroup
	for w := range writers {
		all.Go(func() {
			for i := range each {
				tool := strconv.Itoa(w*each + i)
				written, err := l.Write(Record{Kind: HTTP, Tool: tool})
				if err != nil {
					t.Error(err)
				}
				_, _ = l.Write(Record{Kind: HTTP, Tool: tool, Request: written.Seq})
			}
		})
	}
	all.Wait()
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

func TestACrashJustAfterARotationBreaksNoChain(t *testing.T) {
	l, f := open(t)
	write(t, l)
	l.maxSize = 1
	l.keep = 2
	lagging := read(t, f.Head)
	write(t, l)
	l.Close()
	check(t, os.WriteFile(f.Head, []byte(lagging), 0o600))
	add(t, f, config.Audit{}, 1)
	verifies(t, f, Report{Records: 3})
}

func TestAMoveJustBeforeARotationRefusesNothing(t *testing.T) {
	l, f := open(t)
	write(t, l)
	l.maxSize = 1
	check(t, os.Rename(f.Log, f.Log+".aside"))
	_, err := l.Write(Record{Kind: HTTP})
	check(t, err)
}

func write(t *testing.T, l *Log) {
	t.Helper()
	_, err := l.Write(Record{Kind: HTTP})
	check(t, err)
}

func TestTheCallerAndTheLogAgreeWhenTheHeadCannotBeWritten(t *testing.T) {
	l, f := open(t)
	writable := l.headFile
	readOnly, err := os.Open(f.Head)
	check(t, err)
	defer readOnly.Close()
	l.headFile = readOnly
	write(t, l)
	if _, err := l.Write(Record{Kind: Exec}); err == nil || strings.Count(read(t, f.Log), "\n") != 1 {
		t.Fatalf("the second record gave %v, and the log has %q", err, read(t, f.Log))
	}
	l.headFile = writable
	write(t, l)
	verifies(t, f, Report{Records: 3}) // with that of the gap
}

func TestAStalledCollectorIsReportedWhileItMissesRecords(t *testing.T) {
	l, _ := open(t)
	stalled := &copier{name: "journal", queue: make(chan entry, backlog), done: make(chan struct{})}
	stalled.failure.Store(new(error))
	close(stalled.done)
	l.copiers = append(l.copiers, stalled)
	for range backlog - 1 {
		stalled.offer(entry{})
	}
	before := l.Problems()
	write(t, l)
	write(t, l)
	during := strings.Join(l.Problems(), "\n")
	<-stalled.queue
	const want = "the copy audit.journal is missing records: its collector has stopped reading"
	if after := l.Problems(); before != nil || during != want || after != nil {
		t.Errorf("the problems went from %q to %q and %q", before, during, after)
	}
}
