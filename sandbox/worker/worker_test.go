package worker

import (
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"

	"clawagent/internal/atomicfile"
)

func TestMain(m *testing.M) {
	ServeIfInvoked()
	m.Run()
}

var (
	shell = Define("shell", time.Minute, func(script string) (string, error) {
		Tell("started")
		output, err := exec.Command("/bin/sh", "-c", script).CombinedOutput()
		return string(output), err
	})
	crash = Define("crash", time.Minute, func(cause string) (bool, error) { panic(cause) })
	hang  = Define("hang", 50*time.Millisecond, func(span time.Duration) (bool, error) {
		time.Sleep(span)
		return true, nil
	})
)

func TestAWorkerSeesOnlyItsSpec(t *testing.T) {
	t.Setenv("MADE_UP_SECRET", "1")
	dir := t.TempDir()
	for _, name := range []string{"read/a", "write/b", "write/hidden", "other/c"} {
		if err := atomicfile.Write(dir+"/"+name, []byte(name+"\n")); err != nil {
			t.Fatal(err)
		}
	}
	spec := Spec{Read: []string{dir + "/read", dir + "/missing"}, Write: []string{dir + "/write"}, Hidden: []string{dir + "/write/hidden"}}
	got, err := shell.Once(spec, `exec 2>/dev/null; cd `+dir+`; cat */*
		for folder in read write .; do touch $folder/new && echo wrote $folder; done
		echo "secret=$MADE_UP_SECRET"; grep -c : /proc/net/dev`)
	if want := "read/a\nwrite/b\nwrote write\nsecret=\n1\n"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestAWorkersCallsAreFiltered(t *testing.T) {
	filters := func(spec Spec) string {
		got, err := shell.Once(spec, "grep ^Seccomp_filters /proc/self/status")
		if err != nil {
			t.Fatal(err)
		}
		return got
	}
	if got := filters(Spec{}); got == filters(Spec{Unconfined: true}) {
		t.Errorf("a jail adds no filter: %s", got)
	}
}

func TestAFailureCostsOneJob(t *testing.T) {
	w := New(Spec{})
	defer w.Close()
	works := func() {
		t.Helper()
		var told string
		got, err := shell.Follow(t.Context(), w, "echo ok", func(notice string) { told = notice })
		if got != "ok\n" || told != "started" || err != nil {
			t.Errorf("got %q, %q, %v", got, told, err)
		}
	}
	fails := func(want string, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		works()
	}
	_, err := crash.Run(t.Context(), w, "on purpose")
	fails("crashed", err)
	_, err = hang.Run(t.Context(), w, time.Hour)
	fails("no answer within", err)
	_, err = shell.Run(t.Context(), w, "exit 3")
	fails("exit status 3", err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = shell.Follow(ctx, w, "sleep 300", func(string) { cancel() })
	fails("canceled", err)

	_, err = shell.Follow(t.Context(), w, "sleep 300", func(string) { go w.Close() })
	if _, later := shell.Run(t.Context(), w, "true"); err == nil || later == nil {
		t.Errorf("after Close: %v, %v", err, later)
	}
}
