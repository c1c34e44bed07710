package audit

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"

	"clawagent/agent/config"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func scratch(t *testing.T) Files {
	dir := t.TempDir()
	return Files{dir + "/audit.jsonl", dir + "/audit.head", dir + "/audit.key"}
}

// add opens the log, writes n records and closes it.
func add(t *testing.T, f Files, c config.Audit, n int) {
	t.Helper()
	l, err := Open(f)
	check(t, err)
	defer l.Close()
	l.Configure(c, func(err error) { t.Error(err) })
	for i := range n {
		_, err := l.Write(Record{Kind: Exec, Tool: "t" + strconv.Itoa(i)})
		check(t, err)
	}
}

func verifies(t *testing.T, f Files, want Report) {
	t.Helper()
	if got, err := f.Verify(); err != nil || got != want {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

func broken(t *testing.T, f Files, cause string) {
	t.Helper()
	if _, err := f.Verify(); err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want %q", err, cause)
	}
}

func TestVersion1Opens(t *testing.T) {
	f := scratch(t)
	check(t, os.CopyFS(strings.TrimSuffix(f.Log, "audit.jsonl"), os.DirFS("testdata/v1")))
	verifies(t, f, Report{Records: 3, Pruned: 2})
	add(t, f, config.Audit{}, 1)
	verifies(t, f, Report{Records: 4, Pruned: 2})
}

func TestEveryChangedByteShows(t *testing.T) {
	f := scratch(t)
	add(t, f, config.Audit{}, 2)
	for _, path := range []string{f.Log, f.Head} {
		whole, err := os.ReadFile(path)
		check(t, err)
		for i := range whole {
			changed := bytes.Clone(whole)
			changed[i] ^= 1
			for _, text := range [][]byte{changed, whole[:i]} {
				check(t, os.WriteFile(path, text, 0o600))
				broken(t, f, "")
			}
		}
		check(t, os.WriteFile(path, whole, 0o600))
	}
	check(t, os.Remove(f.Key))
	if _, err := Open(f); err == nil || !strings.Contains(err.Error(), "is missing") {
		t.Errorf("a log without its key opens: %v", err)
	}
}

func TestCrashAtEveryByteOfAWrite(t *testing.T) {
	f := scratch(t)
	add(t, f, config.Audit{}, 1)
	first, _ := os.ReadFile(f.Log)
	head, _ := os.ReadFile(f.Head)
	add(t, f, config.Audit{}, 1)
	both, _ := os.ReadFile(f.Log)
	for size := len(first) + 1; size <= len(both); size += max(1, min(20, len(both)-size-1)) {
		check(t, os.WriteFile(f.Log, both[:size], 0o600))
		check(t, os.WriteFile(f.Head, head, 0o600))
		if size < len(both) {
			verifies(t, f, Report{Records: 1, Torn: true})
		}
		add(t, f, config.Audit{}, 1)
		verifies(t, f, Report{Records: 3}) // the second is whole, or a note that it was torn
	}
}

func TestRecoveryNeedsNoRoom(t *testing.T) {
	l, err := Open(scratch(t))
	check(t, err)
	defer l.Close()
	// A file that cannot grow stands in for a full disk.
	fd, err := unix.MemfdCreate("log", unix.MFD_ALLOW_SEALING|unix.MFD_CLOEXEC)
	check(t, errors.Join(err, l.log.Close()))
	l.log, l.size = os.NewFile(uintptr(fd), "log"), 4
	_, err1 := l.log.WriteString("torn")
	_, err2 := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_GROW)
	check(t, errors.Join(err1, err2, l.recover()))
	if _, err := l.Write(Record{Kind: Exec}); err == nil {
		t.Error("the disk is not full")
	}
}

func TestRotation(t *testing.T) {
	f := scratch(t)
	one := config.Audit{MaxSize: 1, Keep: 3}
	add(t, f, one, 10)
	verifies(t, f, Report{Records: 4, Pruned: 6})

	// A reader follows the log from file to file.
	lines, rounds := 0, 0
	check(t, f.Read(func([]byte) error { lines++; return nil }, func() bool {
		if rounds++; rounds < 4 {
			add(t, f, one, 2)
		}
		return rounds < 4
	}))
	if lines != 10 {
		t.Errorf("read %d lines, want 10", lines)
	}

	// A crash between the rename and the new file loses nothing.
	check(t, os.Rename(f.Log, f.partName(16)))
	verifies(t, f, Report{Records: 4, Pruned: 12})
	add(t, f, one, 1)

	// A lost part shows, even after its turn to go has come.
	check(t, os.Remove(f.parts()[0].path))
	broken(t, f, "chain is broken")
	add(t, f, one, 6)
	broken(t, f, "chain is broken")
}
