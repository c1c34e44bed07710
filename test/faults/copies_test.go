package faults_test

import (
	"net"
	"os"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// collector stands in for a log daemon's socket.
func collector(t *testing.T, path string, read bool) *rig.Buffer {
	conn, err := net.ListenPacket("unixgram", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = os.Chmod(path, 0o777)
	got := new(rig.Buffer)
	go func() {
		for buf := make([]byte, 64<<10); read; {
			n, _, err := conn.ReadFrom(buf)
			if _, _ = got.Write(buf[:n]); err != nil {
				return
			}
		}
	}()
	return got
}

// ownSockets gives the daemon the test's collectors in place of the machine's.
const ownSockets = `mkdir dev; mount -t tmpfs -o mode=755 tmpfs dev
	cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev/; mount --move dev /dev; mount -t tmpfs tmpfs /run
	mkdir -p /run/systemd/journal; ln -s $PWD/journal /run/systemd/journal/socket; ln -s $PWD/syslog /dev/log`

func TestCopiesOfTheLog(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell + "audit: {journal: true, syslog: true, syslog_facility: local3, stdout: true, file: ~/copy.jsonl}\n")
	journal, syslog := collector(t, w.Path("journal"), true), collector(t, w.Path("syslog"), true)
	stdout, _ := serveAfter(t, w, ownSockets)
	s := w.Open()
	s.Sh(`run -c true $'marker\nCLAW_SESSION=forged' ` + rig.Secret).OK()
	const args = `"marker\nCLAW_SESSION=forged","[REDACTED]"`
	w.Eventually("each has the record", func() bool {
		return strings.Contains(journal.String(), args) && strings.Contains(syslog.String(), args) &&
			strings.Contains(stdout.String(), args) && strings.Contains(w.Read("~/copy.jsonl"), args)
	})
	if !strings.Contains("\n"+journal.String(), "\nCLAW_SESSION="+s.ID+"\n") || !strings.HasPrefix(syslog.String(), "<158>") {
		t.Errorf("want the session as a field, and local3.info:\n%s\n%s", journal, syslog)
	}
}

func TestStalledCollectorHoldsNothingUp(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell + "audit: {journal: true, syslog: true}\n")
	collector(t, w.Path("journal"), false)
	serveAfter(t, w, ownSockets)
	w.Inside(`for i in $(seq 60); do run -c true $(seq 2000) || exit; done`).OK()
	w.Run("clawagent", "log", "--last", "1").OK().Says("has ended").Omits("exec")
	w.Run("clawagent", "stop").OK()
}

func TestACopyThatIsDownIsReported(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config("audit: {syslog: true}\n")
	serveAfter(t, w, ownSockets)
	down := func() bool {
		return strings.Contains(w.Run("clawagent", "status").Stdout, "audit.syslog is missing records")
	}
	w.Eventually("status says so", down)
	w.Run("clawagent", "doctor").Fails().Says("audit.syslog is missing records")
	collector(t, w.Path("syslog"), true)
	w.Run("clawagent", "doctor")
	w.Eventually("it is up again", func() bool { return !down() })
}
