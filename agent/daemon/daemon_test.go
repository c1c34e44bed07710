package daemon

import (
	"bytes"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/policy"
	"clawagent/agent/session"
	"clawagent/backends"
	"clawagent/internal/peer"
	"clawagent/proto"

	"github.com/rs/zerolog"
)

// assembled returns a daemon with a scratch home and no socket, and the file that it prints to.
func assembled(t *testing.T) (*daemon, *os.File) {
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	c, err := config.Parse("test", []byte("profiles: {default: {}}"))
	if err != nil {
		t.Fatal(err)
	}
	printed, err := os.Create(t.TempDir() + "/log")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = printed.Close() })
	d := &daemon{log: zerolog.New(printed), control: controlHandlers(), inSession: sessionHandlers()}
	if d.records, err = audit.Open(audit.UserFiles()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.records.Close)
	d.sessions = session.NewTable(t.TempDir(), c, func(*session.Session) {})
	t.Cleanup(d.sessions.Leave)
	d.policy = policy.New(d.sessions, new(backends.Cache), d.records, d.log)
	return d, printed
}

func TestASessionsSocketServesNoControlRequest(t *testing.T) {
	for _, h := range sessionHandlers() {
		shared := slices.ContainsFunc(controlHandlers(), func(other handler) bool { return other.kind == h.kind })
		if shared != (h.kind == "open" || h.kind == "resume") {
			t.Errorf("%s is on the wrong socket", h.kind)
		}
	}
}

func TestAPanicCutsOneConnectionAndIsReported(t *testing.T) {
	d, file := assembled(t)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: t.TempDir() + "/s"})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go d.accept(listener, func(*proto.Conn) { panic("on purpose") })
	for range 2 {
		conn, err := net.Dial("unix", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	}
	log, _ := os.ReadFile(audit.UserFiles().Log)
	printed, _ := os.ReadFile(file.Name())
	if bytes.Count(log, []byte("on purpose")) != 2 || !bytes.Contains(printed, []byte("daemon_test.go")) {
		t.Errorf("the audit log has %s, and the daemon's %s", log, printed)
	}
}

func TestKillDoesNotWaitForTheSessionsWork(t *testing.T) {
	d, _ := assembled(t)
	clawRun := exec.Command("sh", "-c", "sleep 300 & echo started; wait")
	output, _ := clawRun.StdoutPipe()
	if err := clawRun.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = output.Read(make([]byte, 8))
	owner, _ := peer.Lookup(clawRun.Process.Pid)
	s, _, err := d.sessions.Open(proto.Open{Launcher: proto.Default}, owner, nil)
	if err != nil {
		t.Fatal(err)
	}
	done, _ := s.Begin(s.Limits.Tools)
	killed := make(chan bool, 1)
	go func() { // the work stops only once the sandbox is dead
		impatient := time.AfterFunc(time.Minute, owner.KillBelow)
		_ = clawRun.Wait()
		killed <- impatient.Stop()
		done()
	}()
	if _, err := d.revoke(request{}, proto.Revoke{Sessions: []string{s.ID}, Kill: true}); err != nil || !<-killed {
		t.Errorf("the sandbox outlived the wait for its work: %v", err)
	}
}
